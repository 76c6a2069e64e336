"""Item-to-item operators: matrices W that score a request as (its weighted items) @ W.

W is sparse (`sparse.py`), dense over the most popular items (`ridge.py`), or of low rank
(`embeddings.py`). `rows.py` has the types on both sides of that product. `auto` keeps all three
in half precision (`precision.py`).
"""
