"""Dates written as text.

A *format* is a layout of the date with one of `_ENDINGS`. A *family* holds the layouts that cannot
be mistaken for each other, such as all that put the day first and end in a year of four digits.
"""

import re
from collections.abc import Sequence

import polars as pl

from aftertaste.reading.columns.values import mostly, mostly_match, tidy

_TIMES_OF_DAY = ("%H:%M:%S%.f", "%H:%M", "%I:%M:%S %p", "%I:%M %p")
_ENDINGS = (
    "",
    *(f"{gap}{time}{zone}" for time in _TIMES_OF_DAY[:2] for gap in " T" for zone in ("", "%#z")),
    *(f" {time}" for time in _TIMES_OF_DAY[2:]),
    " %H:%M:%S%.f UTC",
    " %H:%M:%S GMT",
    " %H:%M:%S %z",
)
# One column may mix the layouts of a family. Which family it follows must be beyond doubt.
_FAMILIES = (
    ("%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%d %B %Y", "%d-%B-%Y", "%B %d, %Y", "%B %d %Y"),
    ("%d/%m/%Y", "%d.%m.%Y", "%d-%m-%Y", "%d %m, %Y"),
    ("%m/%d/%Y", "%m.%d.%Y", "%m-%d-%Y", "%m %d, %Y"),
    ("%d/%m/%y", "%d.%m.%y", "%d-%m-%y"),
    ("%m/%d/%y", "%m.%d.%y", "%m-%d-%y"),
    ("%y/%m/%d", "%y.%m.%d", "%y-%m-%d"),
)
# As C, Twitter, web servers and hourly exports write them.
_WHOLE_FORMATS = (
    "%B %d %H:%M:%S %Y",
    "%B %d %H:%M:%S %z %Y",
    "%d/%B/%Y:%H:%M:%S %z",
    "%Y-%m-%d %H",
)
_WEEKDAY = r"(?i)^(mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? +"
_DIGITS_ONLY = {8: "%Y%m%d", 12: "%Y%m%d%H%M", 14: "%Y%m%d%H%M%S"}
_DATE_LIKE = r"^\d{1,4}[-/. ]\w+[-/., ]+\d{1,4}\b|^[A-Za-z]{3,9} \d{1,2},? (\d{4}|\d\d:\d\d)"
_MOST_MICROSECONDS = (2**63 - 1) // 1000 - 1
_TRIED = 200  # distinct values, at most, on which the families are tried

Formats = tuple[str, ...]


def parse_dates(texts: pl.Series, formats: Sequence[str]) -> pl.Series:
    """Nanoseconds since 1970 by the first format that fits, null if none does. No zone is UTC."""
    times = _parse(texts, formats[0])
    if times.null_count() > texts.null_count():
        texts = tidy(texts)
        if not re.search("%[aAc]", formats[0]):
            texts = texts.str.replace(_WEEKDAY, "")
        for form in formats:
            left = (times.is_null() & texts.is_not_null()).arg_true()
            if left.is_empty():
                break
            times = times.scatter(left, _parse(texts.gather(left), form))
    return times


def _parse(texts: pl.Series, form: str) -> pl.Series:
    if re.search("%[HI]", form) and "%M" not in form:  # Polars takes no hour without its minute
        texts, form = texts + ":00", form + ":%M"

    def parsed(unit: "pl._typing.TimeUnit") -> pl.Series:
        dates = texts.str.to_datetime(form, time_unit=unit, time_zone="UTC", strict=False)
        return dates.to_physical()

    # Nanoseconds wrap round, unannounced, outside the years 1678 to 2261.
    coarse = parsed("us")
    times = parsed("ns") if texts.str.contains(r"\.\d{7}").any() else coarse * 1000
    return times.set(coarse.abs() > _MOST_MICROSECONDS, None)


def looks_like_dates(values: pl.Series) -> bool:
    return mostly_match(tidy(values).str.replace(_WEEKDAY, ""), _DATE_LIKE)


def are_whole_days(values: pl.Series) -> bool:
    return mostly_match(values, r"^[^:]{6,11}([ T]00:00(:00[.0]*)?(Z|\+00:00)?)?$") and (
        looks_like_dates(values) or bool(digits_format(values))
    )


def is_time_of_day(values: pl.Series) -> bool:
    return mostly_match(values, r"^\d{1,2}:\d\d(:[\d.]+)?( ?[AaPp][Mm])?$")


def digits_format(values: pl.Series) -> str | None:
    """The format of dates such as 20240131, if that is what the numbers are."""
    texts = tidy(values).drop_nulls().str.strip_suffix(".0")
    for length, form in _DIGITS_ONLY.items():
        fits = texts.str.contains(rf"^(19|20)\d{{{length - 2}}}$")
        if mostly(fits) and mostly(fits & _parse(texts, form).is_not_null()):
            return form
    return None


def families_of(values: pl.Series) -> list[Formats]:
    """The families that read most of the sample, each with its commonest format first."""
    texts = tidy(values).drop_nulls().unique(maintain_order=True).str.replace(_WEEKDAY, "")
    texts = texts.gather_every(len(texts) // _TRIED + 1)
    found = []
    for layouts in _FAMILIES:
        formats = [layout + ending for layout in layouts for ending in _ENDINGS]
        formats += _WHOLE_FORMATS if layouts is _FAMILIES[0] else ()
        if parse_dates(texts, formats).count() > len(texts) / 10:
            formats.sort(key=lambda form: _parse(texts.head(1), form).null_count())
            found.append(tuple(formats))
            if layouts is _FAMILIES[0]:  # none of the others can read these
                break
    return found
