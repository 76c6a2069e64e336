"""`auto`: the signals, joined by a learned ranker."""
