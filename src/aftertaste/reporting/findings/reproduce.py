"""How many of the papers' claims hold on each log."""

from collections.abc import Iterator

from aftertaste.reporting.finding import Finding
from aftertaste.results.result import Result


def findings(result: Result) -> Iterator[Finding]:
    for (log,), claims in result.summary.group_by("log", maintain_order=True):
        tested = claims.drop_nulls("holds")
        answer = f"{tested['holds'].sum()} of the {len(tested)} that this log can test do."
        if failed := tested.filter(holds=False)["claim"].to_list():
            answer += f" These do not: {'; '.join(failed)}."
        yield Finding(f"Do the papers' claims hold on {log}?", answer)
