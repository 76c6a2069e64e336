"""Errors whose message names the cause and the cure, and the checks of options that raise them."""

import math
import re
from collections.abc import Collection
from numbers import Integral, Real
from typing import Self

# The largest value of each count. Any other must fit the 32 bits that number events and ids.
LIMITS = {
    "--replicates": 100_000,
    "--splits": 1_000,
    "--windows": 100_000,
    "-k": 1_000_000,
    "--jobs": 1_024,
    "--seed": math.inf,
    "seed": math.inf,
    "factors": 10_000,
}
_LARGEST_COUNT = 2**31 - 1

# A flag's keyword is its name with underscores, but for these.
_KEYWORDS = {
    "for": "users",
    "null": "nulls",
    "category": "categories",
    "sample": "exact=False",
    "no-header": "header=False",
}
_QUOTED = r"""(?<!\w)(?:'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|`[^`]*`)(?!\w)"""
# After a flag, these are its value. Any other word carries on the sentence.
_VALUE = (
    rf"{_QUOTED}|\d+(?:\.\d+)?\b|\w+(?:[-=!<>]+\w+)+(?:\.\w+)*|"
    r"(?<=layout )(?:events|lists|baskets|matrix)\b|"
    r"(?:none|file|random|counter|markov|mood|auto|hybrid|recency|popularity)\b(?!\()"
)
_QUOTED_OR_FLAG = re.compile(
    rf"{_QUOTED}|(?<![^\s(])(?:--|-(?=k))(?P<flag>[a-z]+(?:-[a-z]+)*)(?![\w/-]|\.\w)"
    rf"(?: (?P<value>{_VALUE}))?"
)


class InputError(ValueError):
    """A bad call or bad input. The command line prints the message and exits with status 2.

    A message is written with flags, such as `--min-rating`, and with the user's own text in
    quotes. `str(error)` names Python's keywords instead. `error.message` is the text as written:
    it is what the command line prints, what results store, and what a longer message is made of.

    Example:
        >>> error = InputError("'--time' is no date. Give --time-format, or --time none.")
        >>> print(error)
        '--time' is no date. Give `time_format`, or `time="none"`.
    """

    _subject = ""

    @property
    def message(self) -> str:
        return self._subject + super().__str__()

    def __str__(self) -> str:
        return self._subject + _QUOTED_OR_FLAG.sub(_as_keyword, super().__str__())

    def about(self, subject: object) -> Self:
        """The same error, opening with what it concerns, such as a file's name, word for word."""
        error = type(self)(*self.args)
        error._subject = f"{subject}: {self._subject}"
        return error


class Unsupported(InputError):
    """The log cannot support an analysis. A report gives the message and carries on."""


def _as_keyword(match: re.Match[str]) -> str:
    flag, value = match["flag"], match["value"]
    if flag is None:
        return match[0]
    keyword = _KEYWORDS.get(flag, flag.replace("-", "_"))
    if value is None:
        return f"`{keyword}`"
    is_literal = value[0] in "'\"" or value.replace(".", "").isdigit()
    return f"`{keyword}={value}`" if is_literal else f'`{keyword}="{value}"`'


def check_choice(option: str, value: object, choices: Collection[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"{option} must be one of {', '.join(choices)}; got {value!r}.")


def check_count(option: str, value: object, *, least: int = 1) -> None:
    """Refuse anything but a whole number from `least` to the option's entry in `LIMITS`."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"{option} must be a whole number, {least} or more; got {value!r}.")
    if int(value) > (most := LIMITS.get(option, _LARGEST_COUNT)):
        raise InputError(f"{option} can be at most {most:,}; got {int(value):,}.")


def check_finite(option: str, value: object) -> None:
    if not isinstance(value, Real) or not math.isfinite(value):
        raise InputError(f"{option} must be a finite number; got {value!r}.")


def check_between(option: str, value: object, low: float, high: float) -> None:
    if not isinstance(value, Real) or value < low or not value <= high:
        raise InputError(f"{option} must be a number from {low:g} to {high:g}; got {value!r}.")
    check_finite(option, value)


def printable(text: str) -> str:
    """The text with its control characters spelled out, since a terminal would obey them."""
    return "".join(c if c.isprintable() or c in "\n\xa0" else repr(c)[1:-1] for c in text)
