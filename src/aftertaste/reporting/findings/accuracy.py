"""The wording of accuracy that the findings on recommenders share."""

from collections.abc import Mapping
from typing import Any, TypeAlias

from aftertaste.results.finding import interval

Row: TypeAlias = Mapping[str, Any]


def form(*values: float | None) -> str:
    """Three decimals, or four where the values are all small."""
    return ".4f" if max(abs(value or 0) for value in values) < 0.03 else ".3f"


def stated(row: Row, value: str = "value", prefix: str = "", sign: str = "") -> str:
    """A row's value with its interval. `sign` is "+" for a difference."""
    numbers = row[value], row[f"{prefix}low"], row[f"{prefix}high"]
    return interval(*numbers, f"{sign}z{form(*numbers)}")


def metric_name(metric: str, k: int) -> str:
    return "ranking score" if metric.endswith("ranking_score") else f"NDCG@{k}"


def improves(metric: str, difference: float) -> bool:
    return difference < 0 if metric.endswith("ranking_score") else difference > 0


HELD_OUT = {
    "leave-last-out": "each user's last event",
    "leave-last-session-out": "each user's last session",
    "global-time": "the latest {probe_share:.0%} of events",
    "random": "a random {probe_share:.0%} of the data",
    "given": "a given test set",
}
