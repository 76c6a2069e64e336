"""The text of `where` or of a target, as a column's name, a relation and a value."""

import re
from collections.abc import Iterable, Mapping

import polars as pl

from aftertaste.reading.columns.values import try_numbers
from aftertaste.reading.options import Where
from aftertaste.runtime.errors import InputError


def clauses(where: Where) -> Iterable[tuple[str, str, str]]:
    if isinstance(where, Mapping):
        for name, values in where.items():
            for value in values if isinstance(values, list | tuple | set) else [values]:
                yield str(name), "=", "" if value is None else str(value)
        return
    for clause in where if isinstance(where, Iterable) and not isinstance(where, str) else [where]:
        match = re.fullmatch(r"(.+?)(!=|==?|[<>]=?)(.*)", str(clause), re.DOTALL)
        if match is None:
            raise InputError(
                f"--where must be a column, one of = != > >= < <=, and a value; got {clause!r}."
            )
        name, relation, value = (part.strip() for part in match.groups())
        if relation[0] in "<>" and not try_numbers(pl.Series([value])).count():
            raise InputError(
                f"--where compares only numbers with {relation}; got {clause!r}. For times, give "
                "--since and --until."
            )
        yield name, "=" if relation == "==" else relation, value
