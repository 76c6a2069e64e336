"""The wording of accuracy that the findings on recommenders share."""

from collections.abc import Mapping
from typing import Any

from aftertaste.evaluation import given_lists
from aftertaste.evaluation.named_methods import POPULARITY
from aftertaste.reporting.finding import interval
from aftertaste.results.result import Row

_HELD_OUT = {
    "leave-last-out": "each user's last event",
    "leave-last-session-out": "each user's last session",
    "every-prefix": "each step of the held-out sessions",
    "global-time": "the latest {probe_share:.0%} of events",
    "random": "a random {probe_share:.0%} of the data",
    "given": "a given test set",
}
_REPLAYED = {"next-visit": "returning users' visits", "within-visit": "next events within visits"}
_PLAIN_NAMES = {POPULARITY: "the best-seller list", given_lists.NAME: "your system"}


def form(*values: float | None) -> str:
    """Three decimals, or four where the values are all small."""
    return ".4f" if max(abs(value or 0) for value in values) < 0.03 else ".3f"


def with_interval(row: Row, value: str = "value", prefix: str = "", sign: str = "") -> str:
    """A row's value with its interval. `sign` is "+" for a difference."""
    numbers = row[value], row[f"{prefix}low"], row[f"{prefix}high"]
    return interval(*numbers, f"{sign}z{form(*numbers)}")


def against(own: float, other: float) -> str:
    digits = form(own, other)
    return f"{own:{digits}} against {other:{digits}}"


def percent(share: float) -> str:
    """Never "0%" for something that is there."""
    return "under 1%" if 0 < share < 0.005 else f"{share:,.0%}"


def as_accurate(own: float, other: float) -> str:
    """Such as "34% more accurate than", for a metric in which higher is better."""
    if own < other:
        return f"{percent(1 - own / other)} less accurate than"
    if own < 2 * other:
        return f"{percent(own / other - 1)} more accurate than"
    if own < 100 * other:
        return f"{own / other:.1f} times as accurate as"
    return "over 100 times as accurate as"


def metric_name(metric: str, k: int) -> str:
    return "ranking score" if metric.endswith("ranking_score") else f"NDCG@{k}"


def plain_name(method: str) -> str:
    return _PLAIN_NAMES.get(method, method)


def held_out(settings: Mapping[str, Any]) -> str:
    if settings["split"] == "replay":
        return f"a replay of {_REPLAYED[settings['task']]} from {settings['cut'][:10]} on"
    if settings["split"] == "global-time" and settings.get("splits", 1) > 1:
        return f"{settings['splits']} rolling folds of {settings['probe_share']:.0%} of events each"
    return _HELD_OUT[settings["split"]].format(**settings)
