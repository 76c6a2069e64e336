"""Opening saved results. Those of an earlier format are brought to today's as they load.

Format 1 is that of versions 0.1.0 and 0.2.0.dev0. It stored no decisions, so they are made here
from its tables, and 0.1.0 lacks some fields as well. No other module knows of these layouts.
"""

import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import polars as pl

from aftertaste.evaluation.advice.decision import decide_advice
from aftertaste.evaluation.decision import decide_attribution, decide_dependence, decide_evaluation
from aftertaste.inference.decision import (
    Decide,
    Decisions,
    decide_each_test,
    decide_report,
    decided,
)
from aftertaste.inference.differences import MATCHING_COLUMNS
from aftertaste.log.names import plain, rank
from aftertaste.log.recipe import HIDDEN
from aftertaste.papers.memory.decision import decide_memory
from aftertaste.papers.memory.registry import STATISTICS
from aftertaste.papers.network.decision import decide_structure
from aftertaste.papers.network.registry import PAPER_STATISTICS
from aftertaste.papers.tails.fit import decide_tail
from aftertaste.patterns.order import decision as order
from aftertaste.patterns.pairs.analysis import decide_pairs
from aftertaste.patterns.taste import decision as taste
from aftertaste.results import storage
from aftertaste.results.archive import refusing_damage
from aftertaste.results.result import Result
from aftertaste.simulation.comparison import decide_models

# The ladder of `advise` as it was then. A family of signals that came later has no place here.
_FORMAT_1_STEPS = "popularity", "trends", "repeats", "taste", "visit", "order"


def _decide_advice(result: Result) -> Decisions:
    """The model that was measured had every step up to the last that paid."""
    paying = result.summary.filter(verdict="present")["step"]
    last = max(map(_FORMAT_1_STEPS.index, paying), default=0)
    return decide_advice(result, _FORMAT_1_STEPS[: last + 1])


def _decide_order(result: Result) -> Decisions:
    """A table that was saved without `reason` says only in a note that order is not recorded."""
    tables = dict(result.tables)
    if order.TABLE in tables and "reason" not in tables[order.TABLE]:
        is_unrecorded = pl.col("note").str.contains("not recorded")
        reason = pl.when(is_unrecorded).then(pl.lit(order.NOT_RECORDED))
        tables[order.TABLE] = tables[order.TABLE].with_columns(reason=reason)
    yield "order", order.decide(tables, result.settings)


def _decide_taste(result: Result) -> Decisions:
    yield "taste", taste.decide(result.tables, result.settings)


# A kind of result -> what decides it, in turn. A headline comes first, as later rules read it.
_DECIDED_BY: dict[str, list[Decide]] = {
    "advise": [_decide_advice],
    "attribute": [decide_attribution],
    "dependence": [decide_dependence],
    "evaluate": [decide_evaluation],
    "memory": [_decide_order, decide_memory],
    "models": [decide_models],
    "null_test": [decide_each_test],
    "pairs": [decide_pairs],
    "report": [decide_report],
    "structure": [_decide_taste, decide_structure],
    "tail": [decide_tail],
}
_NO_GAINS = "It was saved before gains were measured; run the report again."
_COARSE_WINDOWS = (
    "This result was saved before time windows were refined, so fast trends may be counted under "
    "the other causes."
)


def load(path: str | Path) -> Result:
    """Open a result that was saved with the extension `.aftertaste`.

    Args:
        path: The file, from this release or any earlier one.

    Returns:
        The whole result, with its tables, decisions and parts.

    Raises:
        InputError: If the file is missing, damaged or a model, or comes from a newer release.

    Example:
        >>> path = at.describe(at.planted(users=20, events=300)).save("log.aftertaste")
        >>> at.load(path).summary["events"].item()
        300
    """
    result, format_version = storage.read(path)
    with refusing_damage(path, "saved result"):
        return _from_format_1(result) if format_version == 1 else result


def _with_matching_columns(result: Result) -> Result:
    """Before histories were matched, none was cut and no measure was left out."""
    empty = {name: pl.lit(None, dtype) for name, dtype in MATCHING_COLUMNS.items()}
    segments = result.tables["segments"].with_columns(**empty)
    return replace(result, tables={**result.tables, "segments": segments})


def _from_format_1(result: Result) -> Result:
    if result.version == "0.1.0":
        result = _with_later_fields(result)
    if "segments" in result.tables:
        result = _with_matching_columns(result)
    if result.kind == "advise":
        source = _without_users(result.settings["source"], result.log["roles"])
        result = result.noting(source=source)
    parts = {name: _from_format_1(part) for name, part in result.parts.items()}
    return decided(replace(result, parts=parts), *_DECIDED_BY.get(result.kind, []))


def _with_later_fields(result: Result) -> Result:
    """What 0.1.0 did not record, with the values that describe what it did."""
    tables, settings = dict(result.tables), result.settings
    match result.kind:
        case "report" if "advise" not in result.parts:
            result = replace(result, skipped={"advise": _NO_GAINS, **result.skipped})
        case "describe":
            tables["details"] = tables["details"].with_columns(baskets=False)
            result = replace(result, log={"skipped": {}, **result.log})
        case "memory" | "structure":
            listed = STATISTICS if result.kind == "memory" else PAPER_STATISTICS
            tested = (each for each in listed if each.name in result.summary["statistic"])
            tables["statistics"] = pl.DataFrame([each.words() for each in tested])
        case "evaluate":
            tables["counts"] = tables["counts"].with_columns(chance_ndcg=pl.lit(None, pl.Float64))
            result = result.noting(own=[], cutoffs=[settings["k"]])
        case "attribute":
            result = result.noting(retrained=True, windows=None, cycles=[])
            if settings["methods"] and "trends" in result.summary["rung"]:
                result = replace(result, notes=(*result.notes, _COARSE_WINDOWS))
    return replace(result, tables=tables)


def _without_users(words: list[str], roles: Mapping[str, str]) -> list[str]:
    """The words of a command, which format 1 kept as typed, less the values that may be users."""
    hidden = list(words)
    for place, word in enumerate(words[1:], start=1):
        clause = re.fullmatch(r"(.+?)(!=|==?|[<>]=?)(.*)", word, re.DOTALL)
        if words[place - 1] == "--where" and clause and clause[2] in ("=", "==", "!="):
            column, relation, value = clause.groups()
            if "@" in value or _may_hold_users(column.strip(), roles):
                hidden[place] = column + relation + HIDDEN
    return hidden


def _may_hold_users(column: str, roles: Mapping[str, str]) -> bool:
    """A column that is given by its position could be any, unless it is known to play a role."""
    personal = ("user", "session")
    name = f"column {column}" if column.isdecimal() else column
    if played := [role for role, each in roles.items() if plain(each) == plain(name)]:
        return any(role in personal for role in played)
    return column.isdecimal() or any(rank(column, role) is not None for role in personal)
