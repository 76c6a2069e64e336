"""How fast a model that is trained once, and never again, loses accuracy from period to period.

Later periods may simply be harder, as when users have used up the hits. So a loss is checked
against the same method, trained again just before the last period.
"""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from aftertaste.evaluation.by_segment import SegmentedRanks
from aftertaste.evaluation.evaluator import Evaluator
from aftertaste.evaluation.metrics import Ranks, band
from aftertaste.evaluation.named_methods import read_pairs_only
from aftertaste.holdout.splits import Rule, split_at
from aftertaste.inference.estimates import UNIT, table
from aftertaste.inference.statistic import Answer
from aftertaste.inference.verdicts import verdicts
from aftertaste.log.log import Log
from aftertaste.runtime.errors import Unsupported

_FEWEST_PERIODS = 3  # one to train on, and two to compare
# A period with less than this share of the median's users, such as a log's last hours, is left out.
_LEAST_SHARE = 0.25


def decay(evaluator: Evaluator, method: str, log: Log | None, rule: Rule, alpha: float) -> Answer:
    """The tables `decay` and `retraining`, for an evaluator whose segments are periods.

    `log` is what was split, and None under a given test. After such a test, or one cut in time,
    the evaluator has the frozen model's ranks already.
    """
    assert evaluator.segmented is not None
    frozen, k = evaluator.segmented, evaluator.cutoffs[0]
    trainable = any(each.name == method for each in evaluator.methods)
    retrainer = _Retrainer(evaluator, method, log, rule) if trainable and log is not None else None
    try:
        if log is not None and (rule.split != "global-time" or len(evaluator.counts) > 1):
            if retrainer is None:
                raise Unsupported("Lists show it only for --test or --split global-time.")
            if len(frozen.segments) < _FEWEST_PERIODS:
                raise Unsupported(f"It needs {_FEWEST_PERIODS} periods. Give --by a shorter one.")
            frozen = retrainer.before(len(frozen.segments) // 2)
        curve, last = _curve(frozen, method, k, alpha)
    except Unsupported as reason:
        return Answer(skipped={"decay": reason.message})
    found = Answer(tables={"decay": curve})
    if retrainer is not None and curve["verdict"][-1] == "present" and curve["change"][-1] < 0:
        stale, fresh = (
            each.parts[method][0][last].ranks for each in (frozen, retrainer.before(last))
        )
        found.tables["retraining"] = _regained(stale, fresh, k, alpha)
    return found


@dataclass(frozen=True, eq=False)
class _Retrainer:
    evaluator: Evaluator
    method: str
    log: Log
    rule: Rule

    def before(self, period: int) -> SegmentedRanks:
        """Train on all that came before a period, and score it and those after it."""
        evaluator, rule = self.evaluator, replace(self.rule, split="global-time")
        assert evaluator.segmented is not None and evaluator.segmented.segments.starts is not None
        periods, k = evaluator.segmented.segments, evaluator.cutoffs[0]
        methods = [
            each.for_task(rule.task(k)) for each in evaluator.methods if each.name == self.method
        ]
        moment, bare = int(evaluator.segmented.segments.starts[period]), read_pairs_only(methods)
        ranks = SegmentedRanks(periods, self.log)
        split = split_at(self.log, rule, moment, seed=evaluator.seed, bare=bare)
        Evaluator(methods, {}, [k], evaluator.exact, evaluator.seed, ranks).score(split)
        return ranks


def _curve(frozen: SegmentedRanks, method: str, k: int, alpha: float) -> tuple[pl.DataFrame, int]:
    """A row a period, with its share of hits and the change from the first; and the last period."""
    found = frozen.contrasts(method, "hits", k)[1]
    usual = np.median(found.users[found.testable]) if found.testable.any() else 0
    periods = np.flatnonzero(found.testable & (found.users >= _LEAST_SHARE * usual)).tolist()
    if len(periods) < 2:
        raise Unsupported("Fewer than two periods after training have enough users to compare.")
    first = periods[0]
    changes = [found.difference(each, np.arange(len(found)) == first) for each in periods]
    rows = table(
        {"method": method, "segment": frozen.segments.labels[each], "age": each - first + 1}
        | {"users": int(found.users[each])}
        | found.estimate(each).columns(limits=UNIT)
        | change.columns("change", "change_")
        for each, change in zip(periods, changes, strict=True)
    )
    bands = [band("hits", found.estimate(first).value)] * len(periods)
    return rows.hstack(verdicts(changes, bands, alpha)), periods[-1]


def _regained(stale: Ranks, fresh: Ranks, k: int, alpha: float) -> pl.DataFrame:
    """The shares of hits on the links that both models were asked for."""
    pairs = [each.user.astype(np.int64) << 32 | each.item for each in (stale, fresh)]
    before, after = (
        ranks.by_link("hits", k).where(np.isin(own, other))
        for ranks, own, other in zip((stale, fresh), pairs, pairs[::-1], strict=True)
    )
    gain = (after - before).estimate()
    row = {"frozen": before.mean(), "retrained": after.mean()} | gain.columns("difference")
    return table([row]).hstack(verdicts([gain], [band("hits", after.mean())], alpha))
