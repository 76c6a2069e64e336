"""What a time column's values mean, and their exact conversion to nanoseconds.

A `Clock` is one way to read the column. Unless an option or the column's type says which, the first
of these that fits is taken:

    dates      mostly text, or digits such as 20240131: see `dates`
    a unit     the column's name states one, as `time_ms` does
    epoch      numbers that reach 10⁸ count from 1970, in the coarsest unit that ends before 2262
    counter    smaller numbers give only an order

Small numbers are refused if any is negative, large ones follow, or they may be spreadsheet days.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import polars as pl

from aftertaste.log.ids import as_text
from aftertaste.log.names import titled, unit_in
from aftertaste.reading.columns import dates
from aftertaste.reading.columns.values import (
    BadValue,
    mostly,
    number_texts,
    reject,
    share_numeric,
    tidy,
    try_numbers,
)
from aftertaste.reading.options import ReadOptions
from aftertaste.runtime.errors import InputError, check_choice

_LARGEST = 2**63 - 1
_DECIMALS = 18  # places, to which a fraction is read exactly
_EARLIEST_SECOND = 10**8  # March 1973. Smaller numbers are far likelier to count than to date.
_SPREADSHEET_DAYS = (30_000, 55_000)  # 1982 to 2050
# What programs write for "no time", beyond the years that nanoseconds can hold.
_NEVER = (
    r"9{10}|9{13}|(253402[23]|-621355)\d{5}(\d{3})?|-922337203685477580[78]"
    r"|(000[01]|1601|2999|3000|9999)[-/.]\d\d[-/.]\d\d.*|\d\d?[-/.]\d\d?[-/.](000[01]|9999).*"
)
_OTHER_COLUMN = "Correct it, or choose another column with --time (or --time none)."


@dataclass(frozen=True)
class Clock:
    """Text is read by `formats`. A number becomes (number × 10^digits + shift) × factor."""

    unit: str  # as reports word it
    digits: int = 0
    factor: int = 1
    shift: int = 0
    formats: dates.Formats = ()
    floor: int = 0  # a time below this is in a coarser unit than the rest

    @classmethod
    def recorded(cls, fields: Mapping[str, Any] | None) -> "Clock | None":
        """The one that a `Recipe` holds, if any."""
        return cls(**{**fields, "formats": tuple(fields["formats"])}) if fields else None

    @property
    def counts(self) -> bool:
        return self.unit == "counter"

    def convert(self, values: pl.Series) -> pl.Series:
        """64-bit integers, null where missing."""
        if values.dtype.is_temporal():
            return _from_temporal(values)
        convert = self._from_text if self.formats else self._from_numbers
        try:
            return convert(values)
        except BadValue:  # looking for placeholders costs more than all the rest, and few have any
            return convert(_dated_only(values, numbers_too=bool(self.formats)))

    def _from_text(self, values: pl.Series) -> pl.Series:
        texts = as_text(values)
        if self.formats[0].isascii() and self.formats[0].replace("%", "").isalpha():
            texts = texts.str.strip_suffix(".0")  # 20240131, from a table with gaps
        try:
            times = dates.parse_dates(texts, self.formats)
        except pl.exceptions.PolarsError as error:
            raise InputError(
                f"--time-format {self.formats[0]!r} is no whole date. Try '%d/%m/%Y %H:%M'."
            ) from error
        if times.null_count() > texts.null_count():
            problem = f"is no date of the form {self.formats[0]} in the years 1678 to 2261."
            cure = "Correct it, or give the form with --time-format."
            reject(times.is_null() & tidy(texts).is_not_null(), values, f"{problem} {cure}")
        return times

    def _from_numbers(self, values: pl.Series) -> pl.Series:
        scaled, step = _exact(values), 10**self.digits
        if scaled.dtype.is_decimal():  # scaled at once, so that no fraction is lost
            scaled, step = scaled.to_physical() // 10 ** (_DECIMALS - self.digits), 1
        limit = (_LARGEST // self.factor - abs(self.shift)) // step
        beyond = f"is out of range for {self.unit}. Correct it, or give --time-unit."
        reject((scaled > limit) | (scaled < -limit), values, beyond)
        times = scaled.cast(pl.Int64) * step
        if self.floor:
            mixed = times.is_between(_EARLIEST_SECOND * 10**self.digits, self.floor)
            problem = f"seems to be in a coarser unit than the {self.unit} of other rows."
            reject(mixed, values, f"{problem} Correct it, or give --time-unit.")
        return times if self.factor == 1 else (times + self.shift) * self.factor


UNITS = {
    "s": Clock("seconds", 9),
    "ms": Clock("milliseconds", 6),
    "us": Clock("microseconds", 3),
    "ns": Clock("nanoseconds"),
    "days": Clock("days", 9, 86_400),
    "spreadsheet": Clock("spreadsheet days", 9, 86_400, -25_569 * 10**9),
    "counter": Clock("counter"),
}
EPOCH_UNITS = ("s", "ms", "us", "ns")

WholeColumn = Callable[[], Iterable[pl.Series]]  # reads the column again, a batch at a time


def settle_clock(sample: pl.Series, whole: WholeColumn, options: ReadOptions) -> Clock | None:
    """Read the sample, and the whole column if that leaves a doubt. None if it holds nothing."""
    unit, form = options.get("time_unit"), options.get("time_format")
    if unit is not None and form is not None:
        raise InputError("Give --time-unit for numbers or --time-format for text, not both.")
    if unit is not None:
        check_choice("--time-unit", unit, UNITS)
    if sample.dtype.is_temporal():
        return Clock("dates")
    if form is not None:
        return _date_clock((form,))
    sample = _dated_only(sample)
    if not tidy(sample).count():
        sample = next((part for part in map(_dated_only, whole()) if part.count()), sample)
    if not tidy(sample).count():
        return None
    nonzero = _dated_only(sample, numbers_too=True)
    if unit is None and nonzero.count() and share_numeric(nonzero) < 0.5:
        return _date_clock(_only_family(nonzero, whole))
    if unit is None and (form := dates.digits_format(nonzero)):
        return _date_clock((form,))
    unit = unit or unit_in(sample.name)
    if unit not in (None, "counter"):
        return UNITS[str(unit)]
    clock = None if unit else epoch_clock(try_numbers(sample))
    return clock or _small_numbers(sample.name, whole, certain=unit is not None)


def _dated_only(values: pl.Series, numbers_too: bool = False) -> pl.Series:
    """Text, null where it stands for no time. Among dates, 0 and −1 do so too."""
    texts = tidy(values)
    never = _NEVER + "|0+|-1|99991231" * numbers_too
    return texts.set(texts.str.contains(rf"^({never})(\.0)?$").fill_null(False), None)


def epoch_clock(numbers: pl.Series) -> Clock | None:
    """The coarsest unit that keeps the numbers in range, or None if they are small."""
    low, high = _extent(numbers)
    if max(-low, high) < _EARLIEST_SECOND:
        return None
    for unit in EPOCH_UNITS:
        clock = UNITS[unit]
        if max(-low, high) * 10**clock.digits <= _LARGEST:
            break
    return clock if unit == "s" or low < -1 else replace(clock, floor=_LARGEST // 1000)


def is_plain_counter(low: float, high: float) -> bool:
    """Whether numbers in this range are clearly neither seconds nor a spreadsheet's days."""
    serial = _SPREADSHEET_DAYS[0] < low <= high < _SPREADSHEET_DAYS[1]
    return not serial and low >= 0 and high < _EARLIEST_SECOND


def looks_like_times(values: pl.Series) -> bool:
    """Whether the values are dates, or numbers that fall between 1985 and 2040 in some unit."""
    if values.dtype.is_temporal():
        return values.dtype in (pl.Date, pl.Datetime)
    if dates.looks_like_dates(values) or dates.digits_format(values):
        return True
    numbers = try_numbers(values)
    clock = epoch_clock(numbers) if share_numeric(values) > 0.9 else None
    if clock is None:
        return False
    return mostly((numbers * 10.0**clock.digits).is_between(4.7e17, 2.2e18))


def _date_clock(formats: dates.Formats) -> Clock:
    return Clock(f"dates ({formats[0].replace('%.f', '').replace('%#z', '%z')})", formats=formats)


def _only_family(sample: pl.Series, whole: WholeColumn) -> dates.Formats:
    """Day first or month first is settled by the first value that only one of them reads."""
    families = dates.families_of(sample)
    if not families:
        raise InputError(
            f"Its {titled(sample.name)} holds {tidy(sample).drop_nulls()[0][:60]!r}, which is not "
            "a time in a known form. Give the form with --time-format, such as '%d/%m/%Y %H:%M', "
            "or choose another column with --time (or --time none)."
        )
    differ = False
    for part in whole() if len(families) > 1 else ():
        texts = tidy(part).drop_nulls().unique()
        readings = {formats: dates.parse_dates(texts, formats) for formats in families}
        most = max(times.count() for times in readings.values())
        families = [formats for formats in families if readings[formats].count() == most]
        if len(families) == 1:
            return families[0]
        differ |= any(not readings[families[0]].equals(readings[other]) for other in families)
    if differ:
        cures = " or ".join(f"--time-format '{formats[0]}'" for formats in families)
        raise InputError(
            f"No date in {titled(sample.name)} shows whether the day or the month comes first, "
            f"as in {tidy(sample).drop_nulls()[0]!r}. Give {cures.replace('%.f', '')}."
        )
    return families[0]


def _small_numbers(name: str, whole: WholeColumn, *, certain: bool) -> Clock:
    """A counter, unless the rest of the column casts doubt on that."""
    low, high, fractions, mixed = float("inf"), 0.0, False, False
    for part in whole():
        numbers = try_numbers(part).drop_nulls()
        if len(numbers):
            least, most = _extent(numbers)
            low, high = min(low, least), max(high, most)
            fractions |= bool((numbers != numbers.floor()).any())
            mixed |= bool(numbers.is_between(0, _EARLIEST_SECOND, closed="none").any())
    if not certain:
        if not mixed and (clock := epoch_clock(pl.Series([low, high]))):
            return clock  # the first rows held zeros for unknown times
        if not is_plain_counter(low, high):
            raise InputError(
                f"Its {titled(name)} runs from {low:.15g} to {high:.15g}, which may be times or a "
                f"counter. Say which with --time-unit: {', '.join(UNITS)}."
            )
    whole_digits = len(f"{max(-low, high):.0f}")
    return Clock("counter", max(_DECIMALS - whole_digits, 0) if fractions else 0)


def _extent(numbers: pl.Series) -> tuple[float, float]:
    finite = numbers.filter(numbers.is_finite()).to_numpy()
    return (float(finite.min()), float(finite.max())) if len(finite) else (0.0, 0.0)


def _exact(values: pl.Series) -> pl.Series:
    """Integers, or decimals if there are fractions: a float would tie distinct nanoseconds."""
    if values.dtype.is_float():
        values = values.cast(pl.Float64).fill_nan(None)
    elif not values.dtype.is_integer():
        values = as_text(values)
    whole = values.cast(pl.Int64, strict=False)
    has_fraction = values.dtype.is_float() and (whole != values).any()
    if whole.null_count() == values.null_count() and not has_fraction:
        return whole
    decimals = values.cast(pl.String).cast(pl.Decimal(38, _DECIMALS), strict=False)
    if decimals.null_count() > values.null_count():
        texts = number_texts(values)
        decimals = texts.cast(decimals.dtype, strict=False)
        reject(decimals.is_null() & texts.is_not_null(), values, f"is no time. {_OTHER_COLUMN}")
    return decimals


def _from_temporal(values: pl.Series) -> pl.Series:
    if values.dtype == pl.Time:
        reject(values.is_not_null(), values, f"has no date. {_OTHER_COLUMN}")
    unit = getattr(values.dtype, "time_unit", None)
    step = 10 ** UNITS[unit].digits if unit else 86_400 * 10**9
    ticks = values.to_physical().cast(pl.Int64)
    outside = (ticks > _LARGEST // step) | (ticks < -(_LARGEST // step))
    if outside.any():
        ticks = ticks.set(outside & ~values.dt.year().is_between(1602, 2998).fill_null(False), None)
        outside &= ticks.is_not_null()
    reject(outside, values, f"is outside the years 1678 to 2261. {_OTHER_COLUMN}")
    return ticks * step
