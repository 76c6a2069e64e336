"""How the similarity of two of a user's choices falls with the number of choices between them.

What a chain of items or a lingering mood leaves dies away. Taste levels off above zero. For a lag
g, `near` is the mean dot product of a choice's vector with those g to 2g choices before it, and
`far` with those further back. Similarity *fades* at g if near is clearly above both zero and far,
and far is below ¾ of it. The two parts of a history then lie 2g apart, and at least 3, for the last
g at which it fades. It is *level* if it never fades, if far is clearly above ½ of near at some
later g, or if from `_DRIFT_LAG` on far is somewhere clearly above zero and over ½ of near.
"""

import numpy as np

from aftertaste.patterns.taste.table import FEWEST_USERS
from aftertaste.runtime.arrays import Float32s, Float64s, Grid, Int64s, Out
from aftertaste.runtime.jit import kernel

LAGS = np.array([1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 96])  # each about √2 times the last
SHORTEST_GAP = 2  # 2g at the first lag: fading any nearer could not be seen

# Without either of these, a slight fall among the few longest histories of Amazon Beauty would set
# a gap that leaves most users out.
_FADING_RATIO = 0.75  # of far to near
_FEWEST_REACHING = 0.05  # the share of the histories that must reach a lag, for it to set the gap

# What is level at this lag is a taste that drifts. A chain that stays 9 times in 10 keeps 3% there.
_DRIFT_LAG = 32
_FADING_Z = 3.0  # standard errors: under 5% by chance, over all the lags
_LEVEL_Z = 1.65  # one-sided 5%


def choose_gap(sums: Float64s) -> tuple[int, bool]:
    """The choices to leave out between the parts, and whether similarity is level beyond them.

    Args:
        sums: From `similarity_by_lag`.
    """
    gap, level, drifts = SHORTEST_GAP, True, False
    fewest = _FEWEST_REACHING * np.count_nonzero(sums[:, :, 2].any(axis=1))
    for lag, of_users in zip(LAGS.tolist(), sums.transpose(1, 0, 2), strict=True):
        of_users = of_users[of_users[:, 2] > 0]
        if len(of_users) < FEWEST_USERS:
            continue
        near, far = of_users[:, :2].T / np.sqrt(of_users[:, 2])  # long histories count for more
        falls = min(z_score(near), z_score(near - far)) > _FADING_Z
        if lag >= _DRIFT_LAG and z_score(far) > _FADING_Z and far.sum() > near.sum() / 2:
            drifts = True
        if falls and far.mean() < _FADING_RATIO * near.mean() and len(of_users) >= fewest:
            gap, level = max(2 * lag, SHORTEST_GAP + 1), False
        elif z_score(far - near / 2) > _LEVEL_Z:
            level = True
    return gap, bool(level or drifts)


def z_score(values: Float64s) -> float:
    """The mean, in standard errors."""
    return float(values.sum() / max(values.std() * np.sqrt(len(values)), 1e-300))


def similarity_by_lag(
    starts: Int64s, visit_start: Int64s, earlier: Float32s, later: Float32s
) -> Float64s:
    """Shape (users, LAGS, 3): the sums of near and of far over choices, and their number."""
    sums = np.zeros((len(starts) - 1, 3 * len(LAGS)))
    totals = np.zeros((int(np.diff(starts).max()) + 1, earlier.shape[1]), np.float32)
    _similarity_by_lag(starts, visit_start, earlier, later, LAGS, totals, sums)
    return sums.reshape(-1, len(LAGS), 3)


@kernel
def _similarity_by_lag(
    starts: Int64s,
    visit_start: Int64s,
    earlier: Grid[Float32s],
    later: Grid[Float32s],
    lags: Int64s,
    totals: Out[Grid[Float32s]],
    sums: Out[Grid[Float64s]],
) -> None:
    """Each choice's mean dot product with the near, and with the far, choices of earlier visits.

    A choice counts at a lag only if it has both, so the two sums are over the same choices.

    Args:
        starts: Where each user's choices begin.
        visit_start: The position at which each choice's visit opens.
        earlier, later: Each choice's vector as the earlier of a pair, and as the later.
        totals: Scratch, for one user's running sums of `earlier`.
        sums: A row a user, with three columns for each of `lags`.
    """
    for user in range(len(starts) - 1):
        start = starts[user]
        for step in range(starts[user + 1] - start):
            for column in range(totals.shape[1]):
                totals[step + 1, column] = totals[step, column] + earlier[start + step, column]
            for index in range(len(lags)):
                near_end = min(step - lags[index] + 1, visit_start[start + step] - start)
                far_end = step - 2 * lags[index] + 1
                if not 0 < far_end < near_end:
                    continue
                both = far = np.float32(0)
                for column in range(totals.shape[1]):
                    both += totals[near_end, column] * later[start + step, column]
                    far += totals[far_end, column] * later[start + step, column]
                sums[user, 3 * index] += (both - far) / (near_end - far_end)
                sums[user, 3 * index + 1] += far / far_end
                sums[user, 3 * index + 2] += 1
