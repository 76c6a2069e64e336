"""The diffusion family. `model.py` has the formula, and `routes.py` picks a way to compute it.

| Route        | How                                            | Serves                         |
|--------------|------------------------------------------------|--------------------------------|
| `lanes.py`   | 32 users at once, over all the links           | Tens of users                  |
| `hubs.py`    | The operator's rows for the most popular items | Many users of a dense log      |
| `pushing.py` | One user at a time, over the links they reach  | Sparse logs, and single users  |
| `stored.py`  | The whole operator, as a sparse matrix         | A model saved without users    |
"""
