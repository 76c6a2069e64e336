"""What `evaluate`, `attribute` and `dependence` decide from their paired differences."""

from itertools import takewhile

import polars as pl

from aftertaste.evaluation.named_methods import BUY_AGAIN, POPULARITY, subjects
from aftertaste.evaluation.scorecard import leaders
from aftertaste.inference.decision import Decisions
from aftertaste.inference.verdicts import direction, one_sided, overall
from aftertaste.results.decision import Decision, Verdict
from aftertaste.results.result import Result, Row


def decide_evaluation(result: Result) -> Decisions:
    """`accuracy` is about the best method under study, and the strongest baseline."""
    settings, intervals = result.settings, result.tables["intervals"]
    studied = subjects(settings["methods"], settings["own"])
    best, baseline = leaders(intervals, studied)
    if baseline is None or not studied:
        yield "accuracy", Decision("undecided", "no-personal-method")
    elif settings.get("test_precedes_training"):
        yield "accuracy", Decision("undecided", "test-precedes-training", (best, baseline))
        yield "accuracy/as-tested", _beats(result, best, baseline)
    else:
        yield "accuracy", _beats(result, best, baseline)
    if settings["repeats"] and BUY_AGAIN in intervals["method"] and BUY_AGAIN not in studied:
        yield "buy-again", _beats(result, BUY_AGAIN, POPULARITY)
    if "updates" in result.tables:
        yield "updates", _needs_updates(result, studied)
    if "decay" in result.tables:
        yield "decay", _goes_stale(result)


def decide_attribution(result: Result) -> Decisions:
    """For each method, whether order raises its NDCG on a whole next session."""
    if "next_session" not in result.tables:
        return
    for row in result.tables["next_session"].filter(metric="ndcg").to_dicts():
        figures = row["step"], row["step_low"], row["step_high"]
        decision = Decision(*_is_better("ndcg", row, "step_"), (row["method"],), *figures)
        yield f"next-session/{row['method']}", decision


def decide_dependence(result: Result) -> Decisions:
    """Whether rewiring raises any method's ranking score. It is about those, the most hurt first.

    If there is none, it is about the method that comes nearest.
    """
    rows = result.summary.sort("change", descending=True).to_dicts()
    verdict = overall(one_sided(row, direction(row)) for row in rows)
    named = [row for row in rows if direction(row) > 0] or rows[:1]
    reason = {"present": "worse", "negligible": "no-worse", "undecided": "unsure"}[verdict]
    figures = (named[0][name] for name in ("change", "low", "high"))
    yield "dependence", Decision(verdict, reason, tuple(row["method"] for row in named), *figures)


def improvement(metric: str, row: Row, prefix: str = "") -> int:
    """The `direction` of a difference, with 1 for better: a ranking score is better if lower."""
    return direction(row, prefix) * (-1 if metric.endswith("ranking_score") else 1)


def paired_difference(result: Result, method: str, baseline: str, metric: str) -> Row:
    """The method's metric less the baseline's, whichever way round the table has it."""
    differences = result.tables["differences"].filter(metric=metric)
    if len(rows := differences.filter(method=method, baseline=baseline)):
        return rows.row(0, named=True)
    row = differences.filter(method=baseline, baseline=method).row(0, named=True)
    mirrored = {"difference": "difference", "low": "high", "high": "low"}
    return row | {name: row[other] and -row[other] for name, other in mirrored.items()}


def _is_better(metric: str, row: Row, prefix: str = "") -> tuple[Verdict, str]:
    """The verdict, and the reason: `better`, `worse`, `small` or `unsure`."""
    sign = improvement(metric, row, prefix)
    verdict = one_sided(row, sign)
    if sign:
        return verdict, "better" if sign > 0 else "worse"
    return verdict, "small" if verdict == "negligible" else "unsure"


def _beats(result: Result, method: str, baseline: str) -> Decision:
    """Whether the method's NDCG lies above the baseline's, and above that of a guess."""
    row = paired_difference(result, method, baseline, "ndcg")
    verdict, reason = _is_better("ndcg", row)
    ndcg = result.tables["intervals"].filter(method=method, metric="ndcg")["value"].item()
    chance = result.tables["counts"].select(pl.mean("chance_ndcg").fill_null(0)).item()
    if verdict == "present" and ndcg <= chance:
        verdict, reason = "negligible", "no-better-than-chance"
    return Decision(verdict, reason, (method, baseline), row["difference"], row["low"], row["high"])


def _needs_updates(result: Result, studied: list[str]) -> Decision:
    """Whether a replay's NDCG is higher with updates. It is about the best method that had them."""
    losses = result.tables["updates"]
    updated = result.tables["intervals"].filter(pl.col("method").is_in(losses["method"].implode()))
    row = losses.filter(method=leaders(updated, studied)[0]).row(0, named=True)
    return Decision(
        *_is_better("ndcg", row), (row["method"],), row["loss"], row["low"], row["high"]
    )


def _goes_stale(result: Result) -> Decision:
    """A model goes stale if it has lost accuracy by the last period, and retraining regains it.

    It is about the method, and then the periods since which the loss has never let up.
    """
    first, *later = result.tables["decay"].to_dicts()
    lasting = list(takewhile(lambda row: direction(row, "change_") < 0, later[::-1]))[::-1]
    about = first["method"], *(row["segment"] for row in lasting)
    last = later[-1]
    verdict = one_sided(last, -direction(last, "change_"))
    reason = "no-loss" if verdict == "negligible" else "unsure"
    if verdict == "present":
        retrained = result.tables.get("retraining", pl.DataFrame()).drop_nulls().to_dicts()
        verdict = overall(one_sided(row, direction(row)) for row in retrained)
        reason = {
            "present": "retraining-helps",
            "negligible": "retraining-does-not-help",
            "undecided": "loss-unexplained",
        }[verdict]
    return Decision(verdict, reason, about, last["change"], last["change_low"], last["change_high"])
