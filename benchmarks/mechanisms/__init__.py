"""Simulated logs whose truth is known, written apart from the package's own `planted`.

    from benchmarks.mechanisms import MECHANISMS

    news = MECHANISMS["news"]
    log = news.log(events=20_000, seed=1)
    news.truth  # {"trends": True, "repeats": False, "taste": False, ...}

The number of users grows with `events`. Histories and catalogues keep their size.
"""

from benchmarks.mechanisms import (
    artefacts,
    lookalikes,
    order,
    popularity,
    probes,
    taste,
    trends,
    visits,
)
from benchmarks.mechanisms.mechanism import MECHANISMS, Mechanism

__all__ = [
    "MECHANISMS", "Mechanism", "artefacts", "lookalikes", "order", "popularity", "probes", "taste",
    "trends", "visits",
]  # fmt: skip
