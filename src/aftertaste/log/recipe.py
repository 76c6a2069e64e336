"""How a log was read: enough to read it again, and to read further events in the same way."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

HIDDEN = "USER_ID"  # in a printed command, in place of a value that names a user

Clause = tuple[str, str, str]  # of `where`: a column, a relation such as "!=", and a value


@dataclass(frozen=True)
class Recipe:
    """Plain values, which a saved model keeps. Results never do, as `where` may name users."""

    options: Mapping[str, Any] = field(default_factory=dict)  # as given, but for `where` and tables
    where: tuple[Clause, ...] = ()
    personal: tuple[str, ...] = ()  # the columns of `where` whose values point to single users
    header: tuple[str, ...] = ()  # all the columns that the source had
    columns: Mapping[str, str] = field(default_factory=dict)  # role -> column
    clock: Mapping[str, Any] | None = None  # the fields of a `Clock` that new times may need
    unrated: tuple[float, ...] = ()
    guests: tuple[str, ...] = ()  # the placeholders that guests have for an id

    def without_users(self) -> "Recipe":
        where = tuple(clause for clause in self.where if clause[0] not in self.personal)
        return replace(self, where=where, personal=())

    def printable_where(self) -> list[str]:
        clauses = (
            name + relation + (HIDDEN if name in self.personal else value)
            for name, relation, value in self.where
        )
        return list(dict.fromkeys(clauses))

    @classmethod
    def from_json(cls, fields: Mapping[str, Any]) -> "Recipe":
        tuples = {name: tuple(x) for name, x in fields.items() if isinstance(x, list)}
        return cls(**{**fields, **tuples, "where": tuple(map(tuple, fields["where"]))})
