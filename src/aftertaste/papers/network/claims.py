"""The claims of Zhang and Zeng (2012), each with the rule that checks it on a result."""

from functools import partial

import polars as pl

from aftertaste.papers.claim import (
    Claim,
    Measured,
    Untested,
    all_of,
    rank_correlation,
    rows,
    values,
)
from aftertaste.results.result import Result


def _broader_taste(result: Result) -> Measured:
    observed, null, verdict = values(
        result, "summary", "observed", "null_mean", "verdict",
        statistic="taste_diversity", null="rewired",
    )  # fmt: skip
    return f"{observed:.4g} against {null:.4g}", verdict == "present" and observed > null


def _inter_similarity(side: str, top: bool, result: Result) -> Measured:
    """Over the degree bins that hold the lowest half, or the top tenth, of the nodes."""
    columns = "bin", "nodes", "inter_similarity"
    real, null = (
        rows(result, "inter_similarity", *columns, side=side, network=network)
        for network in ("observed", "rewired")
    )
    bins = real.join(null, on="bin").sort("bin", descending=top)
    before = (pl.col("nodes").cum_sum() - pl.col("nodes")) / pl.col("nodes").sum()
    bins = bins.filter(before < (0.1 if top else 0.5))
    if bins.is_empty():
        raise Untested
    means = pl.col("inter_similarity", "inter_similarity_right").dot("nodes") / pl.sum("nodes")
    observed, rewired = bins.select(means).row(0)
    return (
        f"{observed:.4g} against {rewired:.4g}",
        observed < rewired if top else observed > rewired,
    )


def _favours(signs: dict[str, int], result: Result) -> Measured:
    return all_of(**{
        method: rank_correlation(
            rows(result, "total_scores", "degree", "total_score", method=method), sign
        )
        for method, sign in signs.items()
    })  # fmt: skip


def _scores(result: Result, method: str, items: str = "all") -> tuple[float, float]:
    real, rewired = values(result, "changes", "real", "rewired", method=method, items=items)
    return real, rewired


def _unchanged(methods: tuple[str, ...], items: str, result: Result) -> Measured:
    scores = {method: _scores(result, method, items) for method in methods}
    return all_of(**{
        method: (f"{real:.3f} to {rewired:.3f}", abs(rewired - real) <= 0.01)
        for method, (real, rewired) in scores.items()
    })  # fmt: skip


def _heat_hurt_most(result: Result) -> Measured:
    changes = dict(rows(result, "changes", "method", "change", items="all").iter_rows())
    heat = changes.pop("heat-conduction")
    return f"{heat:+.3f}; the next {max(changes.values()):+.3f}", heat > max(changes.values())


def _heat_at_chance(result: Result) -> Measured:
    _, rewired = _scores(result, "heat-conduction")
    return f"{rewired:.3f}", abs(rewired - 0.5) <= 0.05


def _niche_hurt(result: Result) -> Measured:
    niche, hot = (
        values(result, "changes", "change", method="mass-diffusion", items=items)[0]
        for items in ("niche", "hot")
    )
    return f"niche {niche:+.3f}; hot {hot:+.3f}", niche > max(hot, 0.01)


def _hybrid_wins(result: Result) -> Measured:
    hybrid, mass, heat = (
        _scores(result, method)[0] for method in ("hybrid", "mass-diffusion", "heat-conduction")
    )
    return f"{hybrid:.3f} against {mass:.3f} and {heat:.3f}", hybrid < min(mass, heat)


_HIGHER = "the lower half by degree lies above the rewired null"
_LOWER = "the top tenth by degree lies below the rewired null"
_STEADY = "the ranking score moves by at most 0.01"
_POPULAR = dict.fromkeys(["popularity", "item-cf", "mass-diffusion"], 1)

CLAIMS = (
    Claim("Users' tastes are more diverse than by chance", "P(d) is broader",
          "taste diversity is present and above the rewired null", "structure", _broader_taste),
    Claim("Inactive users choose similar items", "by eye", _HIGHER,
          "structure", partial(_inter_similarity, "user", False)),
    Claim("Active users choose diverse items", "by eye", _LOWER,
          "structure", partial(_inter_similarity, "user", True)),
    Claim("Niche items have similar users", "by eye", _HIGHER,
          "structure", partial(_inter_similarity, "item", False)),
    Claim("Hot items have diverse users", "by eye", _LOWER,
          "structure", partial(_inter_similarity, "item", True)),
    Claim("Popularity, item CF and mass diffusion favour popular items", "by eye",
          "total score rises with degree (rank correlation, p < 0.05)",
          "dependence", partial(_favours, _POPULAR)),
    Claim("Heat conduction favours unpopular items", "by eye",
          "total score falls with degree (rank correlation, p < 0.05)",
          "dependence", partial(_favours, {"heat-conduction": -1})),
    Claim("Rewiring does not affect popularity", "unchanged", _STEADY,
          "dependence", partial(_unchanged, ("popularity",), "all")),
    Claim("Rewiring hardly affects item CF and mass diffusion", "almost unchanged, if dense",
          _STEADY, "dependence", partial(_unchanged, ("item-cf", "mass-diffusion"), "all")),
    Claim("Rewiring hurts heat conduction most", "by eye", "its ranking score rises most",
          "dependence", _heat_hurt_most),
    Claim("Rewired, heat conduction ranks at random", "about 0.5", "within 0.05 of 0.5",
          "dependence", _heat_at_chance),
    Claim("Hot items are ranked as well after rewiring", "near 0 in both", _STEADY,
          "dependence", partial(_unchanged, ("item-cf", "mass-diffusion"), "hot")),
    Claim("Rewiring hurts niche items more than hot ones", "by eye",
          "mass diffusion loses more on them, and over 0.01", "dependence", _niche_hurt),
    Claim("The hybrid beats both of its parents", "cited", "its ranking score is lowest",
          "dependence", _hybrid_wins),
)  # fmt: skip
