"""Simulated logs: preference models fitted to a log, and logs with planted patterns.

fitted    `fitting` gives a `model` (`markov` or `mood`), whose users come from `population`;
          `comparison` sets both against the log
planted   `planted`, with its kernels in `planting`
"""
