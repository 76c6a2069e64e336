"""How the likeness of two of a user's choices falls with the number of choices between them.

What a chain of items or a lingering mood leaves dies away. Taste levels off above zero.
"""

import numpy as np

from aftertaste.runtime.arrays import Float32s, Float64s, Grid, Int64s, Out
from aftertaste.runtime.jit import kernel

LAGS = np.array([1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 96])
SHORTEST_GAP = 2
_FEWEST_USERS = 20
_COMMON = 0.05  # what fades only after all but this share of histories have ended, lasts
_KEPT = 0.75  # likeness that keeps less than this, from near to far, is fading
_LONG = 32  # what still keeps half beyond this lag is a taste that drifts, and no chain
_FADING_Z, _LEVEL_Z = 3.0, 1.65


def choose_gap(sums: Float64s) -> tuple[int, bool]:
    """The choices to leave out between the two parts, and whether likeness is level beyond them.

    The gap passes the last lag at which likeness clearly fades. It is level if, at a later lag,
    the far choices clearly keep over half the likeness of the near ones.

    Args:
        sums: From `likeness_by_lag`.
    """
    gap, level, slow = SHORTEST_GAP, True, False
    common = _COMMON * np.count_nonzero(sums[:, :, 2].any(axis=1))
    for lag, of_users in zip(LAGS.tolist(), sums.transpose(1, 0, 2), strict=True):
        of_users = of_users[of_users[:, 2] > 0]
        if len(of_users) < _FEWEST_USERS:
            continue
        near, far = of_users[:, :2].T / np.sqrt(of_users[:, 2])  # long histories count for more
        falls = min(z_score(near), z_score(near - far)) > _FADING_Z
        slow |= lag >= _LONG and z_score(far) > _FADING_Z and far.sum() > near.sum() / 2
        if falls and far.mean() < _KEPT * near.mean() and len(of_users) >= common:
            gap, level = max(2 * lag, SHORTEST_GAP + 1), False
        elif z_score(far - near / 2) > _LEVEL_Z:
            level = True
    return gap, bool(level or slow)


def z_score(values: Float64s) -> float:
    """The mean, in standard errors."""
    return float(values.sum() / max(values.std() * np.sqrt(len(values)), 1e-300))


def likeness_by_lag(
    indptr: Int64s, visit_start: Int64s, earlier: Float32s, later: Float32s
) -> Float64s:
    """Sums by user and lag g: the likeness at lags g to 2g, at longer lags, and their number."""
    sums = np.zeros((len(indptr) - 1, 3 * len(LAGS)))
    totals = np.zeros((int(np.diff(indptr).max()) + 1, earlier.shape[1]), np.float32)
    _likeness_by_lag(indptr, visit_start, earlier, later, LAGS, totals, sums)
    return sums.reshape(-1, len(LAGS), 3)


@kernel
def _likeness_by_lag(
    indptr: Int64s,
    visit_start: Int64s,
    earlier: Grid[Float32s],
    later: Grid[Float32s],
    lags: Int64s,
    totals: Out[Grid[Float32s]],
    sums: Out[Grid[Float64s]],
) -> None:
    """Each choice's mean dot product with the near, and with the far, choices of earlier visits.

    A choice counts at a lag only if it has both, so the two sums are over the same choices.
    `totals` is room for one user's running sums of `earlier`.
    """
    for user in range(len(indptr) - 1):
        start = indptr[user]
        for step in range(indptr[user + 1] - start):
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
