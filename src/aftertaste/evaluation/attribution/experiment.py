"""Which splits and null models `attribute` trains on, given its options.

The main split gets the nulls `rewired` (degrees kept) and `windowed` (degrees kept within each
time window). A second split, which holds out each user's last session, gets only the last of
those, which is all that the step from order needs.
"""

from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import Any

from aftertaste.evaluation.attribution.schedule import Schedule
from aftertaste.evaluation.attribution.windows import Windows
from aftertaste.evaluation.null_splits import SplitRewiring
from aftertaste.evaluation.retraining import NullSplits
from aftertaste.evaluation.sampling import Sampling
from aftertaste.holdout.splits import Rule, split_log
from aftertaste.log.log import Log
from aftertaste.nulls.rewire.events import Rewire
from aftertaste.runtime.arrays import Bools
from aftertaste.runtime.streams import stream_key

MAIN, NEXT_SESSION = "main", "next-session"  # the names of the splits
REWIRED, WINDOWED = "rewired", "windowed"  # and of the rewired networks
_SAMPLING = Sampling(precision=0.01, affordable=2e9)


@dataclass(frozen=True, eq=False)
class Experiment:
    """The options that decide which logs are trained on."""

    log: Log
    rule: Rule
    schedule: Schedule
    windows: Windows
    strata: str | None
    swaps_per_link: float | None  # None rewires until the network is mixed
    exact: bool  # if not, a large log is scored on a sample of users
    seed: int
    whole_catalogue: bool = False  # rank all items even under a target, as format version 1 did

    def settings(self) -> dict[str, Any]:
        """The options as they were given."""
        names = "strata", "swaps_per_link", "exact", "seed"
        return asdict(self.rule) | {name: getattr(self, name) for name in names}

    def null_splits(
        self, name: str, *, bare: bool = False, users: Bools | None = None
    ) -> NullSplits:
        """Those of one split. `users` are those to score, if they have been sampled already."""
        rule, replicates, nulls = self.rule, self.schedule.replicates, self._nulls()
        if name == NEXT_SESSION:
            rule = replace(rule, split="leave-last-session-out")
            replicates, nulls = self.schedule.session_replicates, dict([nulls.popitem()])
        whole = split_log(self.log, rule, seed=self.seed, bare=bare)
        if self.whole_catalogue:
            whole = replace(whole, candidates=None)
        if users is None and not self.exact:
            users = _SAMPLING.draw(whole, self.seed)
        split = whole if users is None else whole.of_users(users)
        rewirings = {
            network: SplitRewiring.of(self.log, split, null) for network, null in nulls.items()
        }
        if WINDOWED in rewirings and self.windows.fine:
            rewirings[WINDOWED] = replace(rewirings[WINDOWED], small_strata=True)
        note = _SAMPLING.note(split, whole) if len(split.probe) < len(whole.probe) else None
        key = partial(stream_key, self.seed, "attribute")
        return NullSplits(split, rewirings, key, replicates, self.strata, note)

    def _nulls(self) -> dict[str, Rewire]:
        """By network, each keeping more of the real behaviour than the one before."""
        nulls = {REWIRED: Rewire(strata=self.strata, swaps_per_link=self.swaps_per_link)}
        if self.schedule.windowed:
            strata = self.strata, self.windows.cycle_strata
            count = self.windows.count
            nulls[WINDOWED] = Rewire(count, strata=strata, swaps_per_link=self.swaps_per_link)
        return nulls
