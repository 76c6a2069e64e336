"""Each log's decision and headlines, with the share of its users that they rest on."""

from collections.abc import Iterator

from aftertaste.reporting.finding import Finding
from aftertaste.reporting.findings.accuracy import percent
from aftertaste.reporting.findings.report import short_form
from aftertaste.results.result import Result
from aftertaste.results.wording import listed

_NEARLY_ALL = 0.9  # of a log's items


def findings(result: Result) -> Iterator[Finding]:
    first = result.summary["log"][0]
    for number, row in enumerate(result.summary.iter_rows(named=True), start=1):
        name = row["log"]
        short = short_form(result.parts[name])
        sentences = [short.decision, short.evidence]
        sentences += [": ".join(short.lines[topic]) for topic in ("taste", "order")]
        if shares := list(_shares(result, name)):
            sentences.append(f"Of its users, {listed(shares)}.")
        if (shared := row.get("items_in_first_log", 1)) < _NEARLY_ALL:
            share = f"Only {percent(shared)}" if shared else "None"
            sentences.append(f"{share} of its items are also in {first}.")
        yield Finding(name, " ".join(filter(None, sentences)), chart=f"ladder-{number}")


def _shares(result: Result, name: str) -> Iterator[str]:
    effects = result.tables["effects"].filter(log=name).drop_nulls("effect")
    for row in effects.iter_rows(named=True):
        if row["measure"] in ("taste_edge", "order_edge"):
            yield f"{row['measure'].removesuffix('_edge')} is tested on {row['user_share']:.0%}"
