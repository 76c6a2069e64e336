"""The recommenders' accuracy: `python -m benchmarks.accuracy TRAIN TEST ML_1M`.

TRAIN and TEST are the published split of MovieLens-100K, and ML_1M is MovieLens-1M's ratings.
"""

import sys

import aftertaste as at
from aftertaste.recommenders.models.builtin import BUILT_IN
from benchmarks.tables import header, row

_METRICS = "ranking_score", "niche_ranking_score", "ndcg"


def show(result):
    header("Method", "Ranking score", "On niche items", "NDCG@10")
    for method, *values in result.summary.select("method", *_METRICS).rows():
        row(f"`{method}`", *(f"{value:.4f}" for value in values))
    print()


def main(train, test, ml1m):
    unordered = [name for name in BUILT_IN if name not in ("buy-again", "recency")]
    show(at.evaluate(at.read(train), [*unordered, "auto"], test=at.read(test)))
    methods = ["popularity", "mass-diffusion", "hybrid", "ease", "recency"]
    show(at.evaluate(at.read(ml1m), methods, split="leave-last-out", splits=5))


if __name__ == "__main__":
    main(*sys.argv[1:])
