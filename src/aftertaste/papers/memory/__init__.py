"""Patterns in the order of choices: the statistics of Hou et al. (2014), and their relatives.

`analysis.memory` checks its options (`plan`), makes `passes` over `blocks` of users, and measures
what does not add over blocks on one sample (`sampling`). A block holds `series` of numbers and
`categories` of labels. The other modules are of three kinds:

    tested against nulls   those that `registry` lists
    the headline           `order`; and `decision`, which makes the verdicts
    descriptive            `users`, `ties`, `distributions`, `lags`, `biases`, `gaps`, `power_laws`
                           and `examples`; each has an `answer`, which makes its tables

A *series* gives each event of a history a number, and a *step* leads from one event to the next.
`series.py` defines memory M and durations. Besides any numeric column, the series are

    rating       the user's rating
    quality      the item's mean rating by other users; under `paper`, by all users
    residual     rating − quality
    popularity   the number of users who chose the item
"""
