"""The signals that `auto` learns from, in families named after kinds of behaviour.

A family is a module with the functions of `Family`. The list runs from the least effort to build
to the most, and each family leaves to the later ones what is theirs.

The other modules serve the families: `recent_events.py` is what they may read of a request, and
`cooccurrence.py` and `closeness.py` are signals that several of them have.
"""

from aftertaste.recommenders.signals import (
    content,
    kinds,
    order,
    popularity,
    repeats,
    taste,
    trends,
    visit,
)
from aftertaste.recommenders.signals.family import Family

FAMILIES: dict[str, Family] = {
    "popularity": popularity,
    "trends": trends,
    "repeats": repeats,
    "taste": taste,
    "visit": visit,
    "order": order,
    "kinds": kinds,
    "content": content,
}
