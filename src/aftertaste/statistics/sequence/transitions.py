"""Do users take the same steps from item to item? Repeated 2- and 3-grams, against the nulls.

The statistic is the chance that two n-grams of different users are the same. Unlike a count of
frequent n-grams it does not saturate in a small catalogue, or depend on the sample's size.
"""

from dataclasses import dataclass

import numpy as np

from aftertaste.inference.statistic import Answer
from aftertaste.inference.sums import ratio
from aftertaste.runtime.arrays import Arrays, Float64s, Int64s, Out, UInt32s, UInt64s
from aftertaste.runtime.jit import kernel
from aftertaste.runtime.streams import branch
from aftertaste.runtime.tasks import map_tasks, map_threads
from aftertaste.statistics.sequence.answers import compared
from aftertaste.statistics.sequence.blocks import null_keys
from aftertaste.statistics.sequence.plan import Plan
from aftertaste.statistics.sequence.sampling import BYTES_AN_EVENT, Sample
from aftertaste.statistics.sequence.series import Repeats, in_place

BAND = 0.1  # a share of the null's mean
STATISTICS = {2: "repeated_2grams", 3: "repeated_3grams"}

_FEWEST_MATCHES = 10
_TOO_FEW = "Different users hardly ever take the same steps: too few matches to test."
_EVENTS_A_TASK = 10_000_000


@dataclass(frozen=True, eq=False)
class _Counting:
    sample: Sample
    plan: Plan
    has_repeats: bool


def answer(sample: Sample, plan: Plan) -> Answer:
    items = np.unique(sample.items, return_inverse=True)[1].astype(np.int32)
    counting = _Counting(sample, plan, bool(Repeats.of(sample.starts, items).possible.any()))
    size, replicates = 1 + _EVENTS_A_TASK // len(items), range(plan.replicates)
    specs = [
        (n, replicates[first : first + size]) for n in plan.nulls for first in replicates[::size]
    ]
    counted = map_tasks(
        _count_draws,
        counting,
        specs,
        label="Item transitions",
        task_bytes=BYTES_AN_EVENT * len(items),
    )
    draws = np.concatenate([each["matches"] for each in counted])
    observed = _matches(counting, in_place(len(items)))
    found = Answer()
    for index, statistic in enumerate(STATISTICS.values()):
        for null, drawn in zip(plan.nulls, np.split(draws, len(plan.nulls)), strict=True):
            matches, pairs = np.vstack([observed[index], drawn[:, index]]).T
            # One match is added to all, so that a null without any can still be compared with.
            per_million = ratio(1e6 * (matches + 1), pairs)
            blind = _TOO_FEW if matches.max() < _FEWEST_MATCHES else None
            found.comparisons.append(
                compared(statistic, "item", null, per_million, BAND, relative=True, blind=blind)
            )
    return found


def _count_draws(counting: _Counting, spec: tuple[str, range]) -> Arrays:
    null, replicates = spec
    shuffler = counting.sample.shuffler(null)

    def count(replicate: int) -> Float64s:
        return _matches(counting, shuffler.draw(null_keys(counting.plan, null)[replicate]))

    return {"matches": np.array(list(map_threads(count, replicates)))}


def _matches(counting: _Counting, order: UInt32s) -> Float64s:
    """For each n: the pairs of different users' n-grams that match, and all such pairs."""
    sample, found = counting.sample, []
    grams, counts = np.empty(len(order), np.uint64), np.empty(len(sample.user_hashes), np.int64)

    def equal_pairs(n: int, salts: UInt64s) -> int:
        listed = grams[: _list_grams(sample.starts, sample.items, order, n, salts, grams, counts)]
        listed.sort()
        return _equal_pairs(listed)

    for n in STATISTICS:
        matches = equal_pairs(n, np.zeros_like(sample.user_hashes))
        if counting.has_repeats:
            matches -= equal_pairs(n, sample.user_hashes)
        found.append((matches, (counts.sum() ** 2 - np.square(counts).sum()) / 2))
    return np.array(found)


@kernel
def _list_grams(
    starts: Int64s,
    items: UInt64s,
    order: UInt32s,
    n: int,
    salts: UInt64s,
    grams: Out[UInt64s],
    counts: Out[Int64s],
) -> int:
    """Hash each run of n different items. An item twice running counts as one."""
    listed = 0
    for user in range(len(counts)):
        first, seen = listed, 0
        last = before = step = np.uint64(0)
        for place in range(starts[user], starts[user + 1]):
            item = items[order[place]]
            if seen == 0 or item != last:
                seen += 1
                longer, step = branch(step, item), branch(branch(salts[user], last), item)
                if seen >= n and (n == 2 or item != before):
                    grams[listed] = step if n == 2 else longer
                    listed += 1
                before, last = last, item
        counts[user] = listed - first
    return listed


@kernel
def _equal_pairs(rising: UInt64s) -> int:
    pairs = run = 0
    for place in range(1, len(rising)):
        run = (run + 1) * (rising[place] == rising[place - 1])
        pairs += run
    return pairs
