"""The test of order: does an event tell what came next from what came a few steps later?

`analysis` runs it, and `decision` gives the verdict. In the order of the work:

    scales        the sequences in which order is sought
    predictors    the scores by which one event predicts another
    comparisons   the paired comparisons, and their win rate
    checks        whether trends (`controls`), a sort (`sorting`) or a few contributors explain it
    transitions   the steps from item to item that stand out
"""
