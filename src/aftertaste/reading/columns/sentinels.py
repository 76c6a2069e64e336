"""Values that stand for "not known": a rating of 0 or 99, a time of 1970 or 2200.

Among ratings, these *sentinels* mean "not rated":

    a code   one of `_CODES` that is negative where ordinary ratings never are, or is over three
             times the size of any of those and is not 9
    −1       below a scale that starts at 0 or more and reaches 4
    0        if it is common, far outnumbers the next rating, and the others lean high; a doubtful
             case is refused

A time is unknown if it is on one of `_PLACEHOLDER_DAYS`, over five years outside all other times.
"""

from collections.abc import Iterable

import numpy as np

from aftertaste.log.log import DAY, NO_TIME
from aftertaste.runtime.arrays import Bools, Float64s, Int64s
from aftertaste.runtime.errors import InputError

_CODES = [sign * (10.0**digits - 1) for digits in range(1, 7) for sign in (1, -1)]
_CODES = [*_CODES, 127, -128, 255, 32_767, -32_768, 65_535, 2**31 - 1, -(2**31)]  # integers' ends
_FEWEST_ZEROS = 5
_RARE_SHARE = 0.02  # zeros that are rarer than this are true ratings
_MOST_SCALE_POINTS = 101

# The first and last days of common clocks and databases, and the usual ways to write "never".
_PLACEHOLDER_DAYS = (
    "1753-01-01", "1800-01-01", "1899-12-30", "1900-01-01", "1901-12-14", "1904-01-01",
    "1970-01-01", "2038-01-19", "2099-01-01", "2100-01-01", "2106-02-07", "2200-01-01",
)  # fmt: skip
_PLACEHOLDER_TIMES = np.array(_PLACEHOLDER_DAYS, "datetime64[ns]").astype(np.int64).tolist()
_FAR = 5 * 365 * DAY


def unrated_option(given: str | float | Iterable[str | float] | None) -> tuple[float, ...] | None:
    """The ratings that `--unrated` names. None leaves them to be found."""
    if given is None:
        return None
    values = [given] if isinstance(given, str) or not isinstance(given, Iterable) else given
    try:
        return tuple(float(value) for value in values if str(value).lower() != "none")
    except (TypeError, ValueError):
        raise InputError(f"--unrated must be a number, or none; got {given!r}.") from None


def telling_ratings(ratings: Float64s) -> Float64s:
    """A row for each of the lowest and highest ratings, with its count.

    Those of the parts of a log, added up, give `unrated_values` all that it looks at.
    """
    table = np.column_stack(np.unique(ratings[~np.isnan(ratings)], return_counts=True))
    at_each_end = _MOST_SCALE_POINTS + len(_CODES)
    return np.delete(table, slice(at_each_end, -at_each_end), axis=0)


def unrated_values(ratings: Float64s, counts: Int64s | None = None) -> tuple[float, ...]:
    """The values that lie off the scale of the other ratings, and are known to mean "not rated".

    With `counts`, the ratings are distinct and rising.
    """
    ends = np.fmin.reduce(ratings, initial=np.inf), np.fmax.reduce(ratings, initial=-np.inf)
    if not np.isin(ends, [0, -1, *_CODES]).any():
        return ()
    values = ratings
    if counts is None:
        values, counts = np.unique(ratings[~np.isnan(ratings)], return_counts=True)
    is_code = np.isin(values, _CODES)
    largest = np.abs(values[~is_code]).max(initial=0)
    # A 9 is on many scales, and a −9 on few.
    far_out = (np.abs(values) > 3 * largest) & ((values > 10) | (values < 0))
    wrong_sign = (values < 0) & (values[~is_code] >= 0).all()
    unrated = is_code & (largest > 0) & (far_out | wrong_sign)
    scale = values[~unrated]
    if len(scale) > 2 and scale[0] == -1 and scale[1] >= 0 and scale[-1] >= 4:
        unrated |= values == -1
    if _zero_is_unrated(values[~unrated], counts[~unrated]):
        unrated |= values == 0
    return tuple(values[unrated].tolist())


def _zero_is_unrated(scale: Float64s, counts: Int64s) -> bool:
    """A true 0 continues the ratings above it. One that means "not rated" towers over them."""
    if not 3 <= len(scale) <= _MOST_SCALE_POINTS or scale[0] != 0 or scale[-1] < 4:
        return False
    zeros, step = counts[0], np.diff(scale[1:]).min()
    share = zeros / counts.sum()
    leans_high = np.average(scale[1:], weights=counts[1:]) > 0.45 * scale[-1]
    if zeros < _FEWEST_ZEROS or share < _RARE_SHARE or not leans_high:
        return False  # counts and grades fall away from 0
    neighbours = counts[1] if scale[1] <= 1.5 * step else 0
    if zeros < 1.5 * neighbours + 3 * np.sqrt(neighbours):
        return False
    # Beyond doubt if the scale starts well above 0, or if zeros swamp the next rating.
    if scale[1] > 2.5 * step or (share > 0.25 and zeros > 5 * neighbours):
        return True
    raise InputError(
        f"{share:.0%} of its ratings are 0, far more than the next lowest. If 0 means that the "
        "user gave no rating, give --unrated 0. If it is the worst rating, give --unrated none."
    )


def ordinary_span(times: Int64s) -> Int64s:
    """The first and the last time that is not on a placeholder's day; nothing if all are."""
    others = times[(times != NO_TIME) & ~_on_placeholder_day(times)]
    return np.array([others.min(), others.max()]) if len(others) else others


def placeholder_times(times: Int64s, span: Int64s | None = None) -> Bools | None:
    """The times that fall on a placeholder's day, years away from all others. None if none does.

    For a part of a log, `span` is the whole log's `ordinary_span`.
    """
    known = times != NO_TIME
    ends = times.min(initial=2**62, where=known), times.max(initial=-(2**62), where=known)
    if not _on_placeholder_day(np.array(ends)).any():
        return None
    span = ordinary_span(times) if span is None else span
    if not len(span):
        return None
    first, last = span.tolist()
    far = _on_placeholder_day(times) & ((times < first - _FAR) | (times > last + _FAR))
    return far if far.any() else None


def _on_placeholder_day(times: Int64s) -> Bools:
    """Give or take a time zone."""
    found = np.zeros(len(times), bool)
    for midnight in _PLACEHOLDER_TIMES:
        found |= (times >= midnight - DAY) & (times < midnight + DAY)
    return found
