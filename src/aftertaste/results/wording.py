"""Counts and lists in words, for the notes of analyses and for findings."""

from collections.abc import Iterable


def listed(parts: Iterable[str], conjunction: str = "and") -> str:
    *most, last = [*parts] or [""]
    return f"{', '.join(most)} {conjunction} {last}" if most else last


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
