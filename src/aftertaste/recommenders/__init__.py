"""Recommenders, and the engine that turns their scores into ranks and lists.

| Where         | What                                                                       |
|---------------|----------------------------------------------------------------------------|
| `protocol.py` | What a recommender is. `methods.py` makes one from a name                  |
| `ranking/`    | Every list is made here: `engine.Fitted.rank` asks a model for its scores  |
| `models/`     | The named methods: popularity, buy-again, the diffusions, EASE and recency |
| `diffusion/`  | How the diffusions are computed                                            |
| `auto/`       | Candidate generation and a ranker. `stages.Stages.shortlisted` scores      |
| `signals/`    | What `auto` scores by, a file for each kind of behaviour                   |
| `operators/`  | Item-to-item matrices: fitting them, and multiplying histories by them     |
"""
