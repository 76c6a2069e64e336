"""Drawing from nulls, estimating, and giving verdicts.

a test       `loop` measures a `statistic` on each draw of a null; `null_test` does so for yours
its answer   `estimates` gives intervals, `verdicts` judges them, and `decision` concludes
`--by`       `segments` defines them, `splitting` or `relabelling` gives a statistic in each,
             and `differences` compares them
"""
