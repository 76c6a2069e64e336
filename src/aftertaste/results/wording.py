"""Counts and lists in words, for the notes of analyses and for findings."""

from collections.abc import Iterable, Mapping


def listed(parts: Iterable[str], conjunction: str = "and") -> str:
    *most, last = [*parts] or [""]
    return f"{', '.join(most)} {conjunction} {last}" if most else last


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def by_reason(left_out: Mapping[str, int]) -> str:
    """Such as "3 (no user), 12 (a return)". It is empty if no row was left out."""
    return ", ".join(f"{rows:,} ({why})" for why, rows in left_out.items() if rows)
