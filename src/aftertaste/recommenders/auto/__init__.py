"""`auto`: candidate generation by a weighted sum of signals, and a ranker for the candidates.

To score (`scorer.py`, `stages.py`), the fitted families give their signals for a block of requests
(`families.py`). Their weighted sum picks each request's shortlist (`candidates.py`), which a
conditional logit puts in order (`ranker.py`).

To train (`model.py`), requests are held out (`validation.py`). Both stages learn their weights from
those (`learning.py`), and the families that they support (`admission.py`) are then fitted again on
all events. A model for a live
site learns on a replay (`periods.py`), with weights for each task. `trained.py` is what is saved.
"""
