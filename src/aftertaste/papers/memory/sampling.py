"""The sample of whole histories, for what does not add over blocks of users.

The test of order, the n-grams, the power law of gaps and the example users all read this one
sample. It has 2% of the eligible users' events, within fixed bounds.
"""

import numpy as np

from aftertaste.log.sampling import sample_users
from aftertaste.log.source import ByUser, Source
from aftertaste.papers.memory.blocks import Block, GlobalStats
from aftertaste.papers.memory.plan import MemoryPlan, eligible_users
from aftertaste.runtime.arrays import Bools, distinct
from aftertaste.runtime.streams import hash_ids

_FEWEST_EVENTS, _MOST_EVENTS, _SHARE = 250_000, 2_000_000, 0.02
_LONGEST_COUNTED = 5000  # events of one history, so that a bot cannot fill the sample


def sampled_users(source: Source, plan: MemoryPlan) -> Bools:
    """Whether each user is in the sample. Under `exact`, every eligible one is."""
    eligible = eligible_users(source.history_lengths, plan)
    if plan.exact:
        return eligible
    lengths = source.history_lengths * eligible
    wanted = np.clip(_SHARE * lengths.sum(), _FEWEST_EVENTS, _MOST_EVENTS)
    sizes = np.minimum(lengths, _LONGEST_COUNTED)
    return eligible & sample_users(hash_ids(source.ids.user_ids), wanted, plan.seed, sizes)


def gather_block(
    source: Source, chosen: Bools, plan: MemoryPlan, global_stats: GlobalStats
) -> Block:
    """These users as one block, whose catalogue has only the items that they chose."""
    log = source.gather(chosen)
    user_after_user = ByUser.of(log).take((0, log.n_users))
    return Block(user_after_user.compact(), plan, global_stats.of_items(distinct(log.item)))
