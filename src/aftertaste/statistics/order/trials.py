"""One cue on one scale: its edge over a coin, and whether anything but order explains that edge."""

from dataclasses import dataclass, replace
from functools import cached_property, reduce

import numpy as np

from aftertaste.inference.estimates import Estimate
from aftertaste.runtime.arrays import Bools, Float64s, Int32s, Int64s, bin_sums
from aftertaste.runtime.streams import generator
from aftertaste.statistics.order.contests import (
    Record,
    Scores,
    clear_of,
    play,
    possible_contests,
    repeat_free,
    scores_by_lag,
)
from aftertaste.statistics.order.cues import Cue, item_vectors
from aftertaste.statistics.order.scales import ACROSS, Scale
from aftertaste.statistics.order.sorting import ranking_agreement
from aftertaste.statistics.order.stand_ins import OF_LIKE_TASTE, stand_ins

_FEW = 3  # items, or users, are always dropped; more only if they are outliers
_MOST_ITEMS, _MOST_USERS = 6, 25
# Matches that measure much the same thing. The edges of different things add up.
_ALIKE = ("date", "community"), ("hour",), ("tenure", "experience", "place")
_OUTLYING_USER = 8  # times the median user's lead
_OUTLYING_ITEM = 3  # standard errors
_SORTING = 6  # on simulated sorts, the edge stays under this times (agreement − ½)²
_LEAST_KEPT = 1 / 3  # of the edge beyond trends, without its largest contributors


@dataclass(frozen=True, eq=False)
class Setting:
    """What the cues of one scale share. The costly parts are made only if a cue shows an edge."""

    scale: Scale
    seed: int

    @cached_property
    def held(self) -> Bools:
        return possible_contests(self.scale) & repeat_free(self.scale)

    @cached_property
    def vectors(self) -> Float64s:
        return item_vectors(self.scale, self._random("vectors"))

    @cached_property
    def stand_ins(self) -> dict[str, list[Int64s]]:
        return stand_ins(self.scale, self.vectors, self._random("stand-ins"))

    @cached_property
    def agreement(self) -> Estimate:
        """With one ranking of the items. No export sorts sessions that a clock has dated."""
        if self.scale.name == ACROSS and self.scale.sequences.has_clock:
            return Estimate()
        return ranking_agreement(self.scale, self._random("ranking"))

    def by_user(self, scores: Scores, held: Bools) -> Record:
        return play(scores, held, self.scale.user, self.scale.sequences.n_users)

    def _random(self, purpose: str) -> np.random.Generator:
        return generator(self.seed, "order", purpose, self.scale.name)


@dataclass(frozen=True)
class Checks:
    """What else could give an edge. All are edges over a coin, in the direction of the cue's."""

    stand_ins: dict[str, Estimate]  # by what they match
    agreement: Estimate
    without_items: Estimate
    without_users: Estimate

    @property
    def strongest_match(self) -> str:
        return max(self.stand_ins, key=lambda match: self.stand_ins[match].value)

    def net(self, edge: Estimate) -> Estimate:
        """The edge less that of the stand-ins that win most."""
        trend = self.stand_ins[self.strongest_match]
        error = float(np.hypot(edge.standard_error, trend.standard_error))
        return replace(edge, value=edge.value - max(trend.value, 0), standard_error=error)

    def are_passed(self, edge: Estimate, cue: Cue) -> bool:
        """Whether the edge is beyond trends and a sort, and survives its largest contributors."""
        trends = self._trends
        added = sum(max(trends.get(match, 0) for match in alike) for alike in _ALIKE)
        allowed = max(added, cue.margin * max(trends.values()), self._from_sorting)
        return (
            self.net(edge).low > 0
            and edge.value - allowed > cue.band
            and all(
                rest.low > 0 and self._keeps(edge, rest)
                for rest in (self.without_items, self.without_users)
            )
        )

    def explanation(self, edge: Estimate) -> str | None:
        """What accounts for most of an edge that has failed, if anything does."""
        causes = {
            self.strongest_match: max(self._trends.values()) > edge.value / 2,
            "sorting": self._from_sorting > edge.value / 2,
            "items": not self._keeps(edge, self.without_items),
            "users": not self._keeps(edge, self.without_users),
        }
        return next((name for name, holds in causes.items() if holds), None)

    def _keeps(self, edge: Estimate, rest: Estimate) -> bool:
        return self.net(rest).value > _LEAST_KEPT * self.net(edge).value

    @property
    def _trends(self) -> dict[str, float]:
        """The stand-ins' edges, less a standard error each so that noise does not add up."""
        return {name: max(e.value - e.standard_error, 0) for name, e in self.stand_ins.items()}

    @property
    def _from_sorting(self) -> float:
        return _SORTING * (self.agreement.value - 0.5) ** 2 if self.agreement.low > 0.5 else 0


@dataclass(frozen=True, eq=False)
class Trial:
    setting: Setting
    cue: Cue

    @cached_property
    def record(self) -> Record:
        return self.setting.by_user(self._scores(), self.setting.held)

    @property
    def edge(self) -> Estimate:
        return self._edge_of(self.record)

    def checks(self) -> Checks:
        setting, scores, record = self.setting, self._scores(), self.record
        sign = np.sign(self.edge.value)
        items = setting.by_user(scores, setting.held & clear_of(self._largest_items(scores, sign)))
        users = record.of(~_largest_users(sign * record.lead, record.held))
        return Checks(
            {match: self._with(match).scaled(sign) for match in setting.stand_ins},
            setting.agreement,
            self._edge_of(items).scaled(sign),
            self._edge_of(users).scaled(sign),
        )

    def _scores(self, stand_in: Int64s | None = None) -> Scores:
        return scores_by_lag(self.setting.scale, self.cue.score, stand_in)

    def _edge_of(self, record: Record) -> Estimate:
        """Where users predict each other, each chance agreement is counted on both sides."""
        edge = record.edge()
        return (
            replace(edge, standard_error=edge.standard_error * 2**0.5) if self.cue.learned else edge
        )

    def _with(self, match: str) -> Estimate:
        """The edge of one kind of stand-in.

        Stand-ins of any taste leave more contests drawn than the user's own units do. Their edge
        is scaled to what it would be, had as many been decided.
        """
        setting = self.setting
        records = (setting.by_user(self._scores(s), setting.held) for s in setting.stand_ins[match])
        record = reduce(Record.__add__, records)
        edge = record.edge()
        if match not in OF_LIKE_TASTE:
            decided = self.record.decided.sum() / self.record.held.sum()
            edge = record.edge_when_decided().scaled(decided)
        return edge if edge.is_defined else Estimate(0.0, 0.0)

    def _largest_items(self, scores: Scores, sign: float) -> Bools:
        """The units that hold one of the items whose contests win most, beyond their share."""
        scale = self.setting.scale
        anchors: Int32s = np.arange(len(scale), dtype=np.int32)
        record = play(scores, self.setting.held, anchors, len(scale))
        excess = sign * (record.lead - 2 * self.edge.value * record.held) / scale.sizes
        by_item, squares = (
            bin_sums(scale.item, excess[scale.unit] ** power, scale.sequences.n_items)
            for power in (1, 2)
        )
        # Dropping many items that lead by luck alone would take much of a true edge away.
        most = min(_MOST_ITEMS, (len(by_item) + 4) // 10)
        outlying = by_item > _OUTLYING_ITEM * np.sqrt(squares)
        dropped = _largest(by_item, min(_FEW, most)) | (
            _largest(by_item * outlying, most) & outlying
        )
        return bin_sums(scale.unit, dropped[scale.item]) > 0


def _largest_users(lead: Float64s, held: Float64s) -> Bools:
    """The few users with the largest leads, and more if theirs are outliers, as bots' are."""
    users = int(np.count_nonzero(held))
    outliers = np.count_nonzero(lead > _OUTLYING_USER * np.median(np.abs(lead[lead != 0])))
    few = min(_FEW, users // 8)
    return _largest(lead, max(few, min(int(outliers), _MOST_USERS, users // 20)))


def _largest(values: Float64s, number: int) -> Bools:
    chosen = np.zeros(len(values), bool)
    chosen[np.argsort(-values, kind="stable")[:number]] = True
    return chosen
