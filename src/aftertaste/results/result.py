"""What every analysis returns."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, TypeAlias

import polars as pl

from aftertaste.results.decision import Decision
from aftertaste.runtime.version import VERSION

Row: TypeAlias = dict[str, Any]  # of one of a result's tables


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    """A summary table, the tidy tables behind it, and the settings that gave them.

    The methods that show a result import the reporting layer when they are called.
    """

    kind: str  # the analysis, such as "memory"
    summary: pl.DataFrame
    tables: Mapping[str, pl.DataFrame] = field(default_factory=dict)
    settings: Mapping[str, Any] = field(default_factory=dict)
    log: Mapping[str, Any] = field(default_factory=dict)  # its size, and how it was read
    notes: tuple[str, ...] = ()
    skipped: Mapping[str, str] = field(default_factory=dict)  # what was left out, and why
    parts: Mapping[str, "Result"] = field(default_factory=dict)  # the analyses inside this one
    version: str = VERSION
    inputs: tuple[Path, ...] = ()  # files that saving must not overwrite; never stored
    decisions: Mapping[str, Decision] = field(default_factory=dict)  # by question, as "order"

    def walk(self, path: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], "Result"]]:
        """This result and every part inside it, each with the names that lead to it."""
        yield path, self
        for name, part in self.parts.items():
            yield from part.walk((*path, name))

    def noting(self, **settings: Any) -> "Result":
        """The same result, with more settings on record."""
        return replace(self, settings={**self.settings, **settings})

    def without_segments(self) -> "Result":
        """The same result, with only those rows of its summary that are about the whole log."""
        if "segment" not in self.summary:
            return self
        return replace(self, summary=self.summary.filter(segment="all").drop("segment"))

    @property
    def answers(self) -> pl.DataFrame:
        """The headlines, for programs: one row each, with `question verdict answer advice`.

        `question` is a fixed word, such as `order`, `taste`, `build` or `segments`.
        """
        from aftertaste.reporting.analyses import findings

        rows = [
            (each.topic, each.verdict, each.answer, each.advice)
            for each in findings(self)
            if each.topic
        ]
        schema = dict.fromkeys(["question", "verdict", "answer", "advice"], pl.String)
        return pl.DataFrame(rows, schema=schema, orient="row")

    def save(self, path: str | Path, *, show_users: bool = False, title: str = "") -> Path:
        """Write the form that the extension names.

        `.html` is the page, which names users only with `show_users`. `.aftertaste` is the whole
        result, for `load`. `.json` is what `--json` prints. `.csv`, `.tsv`, `.parquet`, `.jsonl`
        and `.xlsx` hold the summary, and `.graphml` the pairs. `title` replaces the log's name.
        """
        from aftertaste.reporting.saving import save

        return save(self.noting(title=title) if title else self, path, show_users=show_users)

    def export(self, folder: str | Path, *, tables: str = "csv", figures: str = "svg") -> Path:
        """Write every table (`csv` or `parquet`) and figure (`svg`, `pdf` or `png`) to a folder."""
        from aftertaste.reporting.saving import export

        return export(self, folder, tables=tables, figures=figures)

    def to_json(self) -> str:
        """The answers, decisions, summary, settings and log. An undefined number is null."""
        record = {
            "answers": self.answers.to_dicts(),
            "decisions": {topic: asdict(each) for topic, each in self.decisions.items()},
            "summary": json.loads(self.summary.write_json()),
            "settings": dict(self.settings),
            "log": dict(self.log),
            "notes": self.notes,
            "skipped": dict(self.skipped),
            "version": self.version,
        }
        return json.dumps(record, indent=2, allow_nan=False)

    def __repr__(self) -> str:
        from aftertaste.reporting.terminal import as_text

        return as_text(self)

    def _repr_html_(self) -> str:
        from aftertaste.reporting.page import notebook_view

        return notebook_view(self)
