"""The test of lasting taste: do a user's earlier visits tell about their later ones?

`analysis` runs it, and `decision` gives the verdict. In the order of the work:

    split         each user's first-time choices, in an earlier and a later part
    vectors       a vector for each choice, fitted on other users
    residuals     those vectors, less what the `confounders` explain: trends and activity
    fading        how wide a gap between the parts rules out chains of items
    matching      how often the earlier part picks out its own later part from a matched user's
    divisions     columns, and breaks in the network, that may explain a high rate
    table         the rates' intervals and verdicts
"""
