"""From scores to ranks and lists, for every method alike.

`engine.py` cuts the users into batches. For each, the model's scorer (`scorers.py`) hands rows of
scores (`batches.py`) to a collector (`collector.py`), which keeps only what was asked for. So no
users × items matrix is ever held.

A user's *own* links are those of the history that is scored. The *probe* links, as the two papers
call them, are the held-out ones whose ranks are wanted.
"""
