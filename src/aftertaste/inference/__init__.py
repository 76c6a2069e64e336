"""Drawing from nulls, estimating, and giving verdicts.

a test       `loop` measures a `statistic` on each draw of a null; `null_test` does so for yours
its answer   `estimates` gives intervals, `verdicts` judges them, and `decision` concludes
`--by`       `segments` defines them, `splitting` or `relabelling` gives a statistic in each,
             `lengths` matches their histories, and `differences` compares them

A *replicate* is one draw of a null, and an *effect* a statistic on the log less its mean over the
replicates. Effects inside the *band* are too small to matter. A *series* is one of several things
that a statistic is measured on, such as ratings. A *segment* is a subset of the events.
"""
