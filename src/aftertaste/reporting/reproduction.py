"""Both papers' analyses under their own settings, and their claims as measured."""

import re
from functools import partial
from typing import Any, Unpack

import polars as pl

from aftertaste.evaluation.dependence import dependence
from aftertaste.log.histories import Ties
from aftertaste.log.log import Log
from aftertaste.papers.claim import Claim, Untested
from aftertaste.papers.memory import claims as memory_paper
from aftertaste.papers.memory.analysis import memory
from aftertaste.papers.network import claims as patterns_paper
from aftertaste.papers.network.analysis import structure
from aftertaste.reporting.sections import Logs, by_name, run_sections
from aftertaste.results.result import Result
from aftertaste.runtime.options import RunOptions, running
from aftertaste.simulation.comparison import compare_models

_PAPERS = {"memory": memory_paper.CLAIMS, "patterns": patterns_paper.CLAIMS}
_SUMMARY = dict.fromkeys(["log", "paper", "claim", "paper_value", "measured", "criterion"], str)


def reproduce(
    logs: Logs,
    *,
    ties: Ties = "random",
    replicates: int | None = None,
    seed: int = 0,
    **run: Unpack[RunOptions],
) -> Result:
    """Redraw both papers' figures for each log, under `paper=True`, and test their claims.

    The summary has one row a log and claim, with `paper_value`, `measured`, `criterion` and
    `holds`, which is null where the log cannot test the claim. `parts` holds each log's analyses.
    """
    named = by_name(logs)
    shared: dict[str, Any] = {"paper": True, "seed": seed}

    def analysed(log: Log) -> Result:
        parts, skipped = run_sections({
            "memory": partial(memory, log, ties=ties, replicates=replicates, **shared),
            "models": partial(compare_models, log, ties=ties, **shared),
            "structure": partial(structure, log, replicates=replicates, **shared),
            "dependence": partial(dependence, log, **shared),
        })  # fmt: skip
        return Result("papers", pl.DataFrame(), log=log.outline(), skipped=skipped, parts=parts)

    with running(**run):
        results = {name: analysed(log) for name, log in named.items()}
    rows = [
        (name, paper, *_tested(claim, result))
        for name, result in results.items()
        for paper, claims in _PAPERS.items()
        for claim in claims
    ]
    return Result(
        "reproduce",
        pl.DataFrame(rows, schema=_SUMMARY | {"holds": bool}, orient="row"),
        settings={"ties": ties, "replicates": replicates} | shared,
        parts=results,
        inputs=tuple(file for log in named.values() for file in log.origin.files),
    )


def _tested(claim: Claim, result: Result) -> tuple[str, str, str | None, str, bool | None]:
    measured = holds = None
    if claim.analysis in result.parts:
        try:
            text, holds = claim.measure(result.parts[claim.analysis])
            measured = re.sub(r"-(?=\d)", "−", text)
        except Untested:
            pass
    return claim.statement, claim.paper_value, measured, claim.criterion, holds
