"""Any statistic against any null, worded from the words that the result keeps for them.

`memory` and `structure` have sentences of their own for the tests that they have always had.
`with_listed` and `listed_methods` word whatever else their registries list.
"""

from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import wraps
from typing import Any, TypeAlias

import polars as pl

from aftertaste.results import references
from aftertaste.results.finding import Finding, Verdict, interval, listed, within_strata
from aftertaste.results.result import Result

Row: TypeAlias = Mapping[str, Any]
_Findings: TypeAlias = Callable[[Result], Iterator[Finding]]

_MOST_WORDED = 12
# The statistics and nulls that each preset words itself.
_OWN: dict[str, tuple[Collection[str], Collection[str]]] = {
    "memory": (
        [
            "memory",
            "drift",
            "partial_memory",
            "same_category",
            "repeats",
            "anchoring",
            "carry_over",
            "repeated_2grams",
            "repeated_3grams",
        ],
        ("user", "session", "session-order"),
    ),
    "structure": (
        ("taste_diversity", "user_inter_similarity", "item_inter_similarity"),
        ("rewired", "windowed", "finely-windowed"),
    ),
}


@dataclass(frozen=True)
class Test:
    """A row of the summary, with the words of its statistic and of its null."""

    row: Row
    statistic: Row
    null: Row

    @property
    def noun(self) -> str:
        series = self.row["series"]
        return f"{self.statistic['noun']} of “{series}”" if series else self.statistic["noun"]

    @property
    def chart(self) -> str:
        return "-".join(filter(None, (self.row[key] for key in ("statistic", "series", "null"))))

    @property
    def is_higher(self) -> bool:
        return bool(self.row["verdict"] == "present" and self.row["effect"] > 0)

    def meaning(self) -> str:
        """What a present effect says."""
        side = "higher" if self.is_higher else "lower"
        if self.statistic[side] and not self.row["series"]:
            return f"{self.statistic[side]} than in {self.null['noun']}."
        return f"{_capital(self.noun)} is {side} than in {self.null['noun']}."

    def short(self) -> str:
        verdict: Verdict = self.row["verdict"]
        if verdict == "present":
            reverse = self.statistic["question"] and not self.is_higher
            return f"{'No, the reverse' if reverse else 'Yes'}. {self.meaning()}"
        if self.row["p_value"] is None:
            return "Cannot tell from this log."
        if verdict == "negligible":
            return f"No. {_capital(self.noun)} is as in {self.null['noun']}, or too near to matter."
        return f"Cannot tell. {_capital(self.noun)} is within chance of {self.null['noun']}."

    def figures(self) -> str:
        row = self.row
        if row["p_value"] is None:
            return str(row["note"])
        form = "+.1%" if row["relative"] else "+,.3g"
        effect = interval(row["effect"], row["effect_low"], row["effect_high"], form)
        observed, expected = (
            interval(row[key], None, None, ",.4g") for key in ("observed", "null_mean")
        )
        return f"It is {observed} against {expected}, or {effect}, with p = {row['p_value']:.2g}."

    def finding(self) -> Finding:
        question = f"Does {self.noun} differ from that of {self.null['noun']}?"
        if self.statistic["question"]:
            about = f"“{self.row['series']}”, " if self.row["series"] else ""
            question = f"{self.statistic['question']} ({about}against the {self.row['null']} null)"
        advice = self.statistic["advice"] if self.is_higher else ""
        answer = f"{self.short()} {self.figures()}"
        return Finding(
            question, answer, self.row["verdict"], advice, short=self.short(), chart=self.chart
        )


def tests_to_word(result: Result) -> list[Test]:
    """Those that the analysis has no sentences of its own for; of many, the clearest."""
    rows = result.summary.filter(~_is_own(result)).with_row_index()
    clearest = rows.sort("p_value", nulls_last=True, maintain_order=True).head(_MOST_WORDED)
    return [described(result, row) for row in clearest.sort("index").to_dicts()]


def described(result: Result, row: Row) -> Test:
    statistic = result.tables["statistics"].filter(statistic=row["statistic"]).row(0, named=True)
    return Test(row, statistic, result.tables["nulls"].filter(null=row["null"]).row(0, named=True))


def findings(result: Result) -> Iterator[Finding]:
    for test in tests_to_word(result):
        yield replace(test.finding(), topic="statistic")
    if (tests := len(result.summary)) > _MOST_WORDED:
        present = len(result.summary.filter(verdict="present"))
        answer = f"{present:,} of {tests:,}. The {_MOST_WORDED} clearest are worded here."
        yield Finding("How many of the tests show an effect?", answer)


def with_listed(own_findings: _Findings) -> _Findings:
    """Show a preset's `findings`, whose first is its headline, only the tests that it knows.

    The others are worded after them, and a statistic with a say can turn the headline to yes.
    """

    @wraps(own_findings)
    def findings(result: Result) -> Iterator[Finding]:
        known, others = result.summary.filter(_is_own(result)), tests_to_word(result)
        if len(known):
            headline, *rest = own_findings(replace(result, summary=known))
            yield headline if headline.verdict == "present" else _with_say(result, headline, others)
            yield from rest
        yield from (test.finding() for test in others)

    return findings


def _with_say(result: Result, headline: Finding, others: list[Test]) -> Finding:
    """A say counts if the statistic lies above all its nulls."""
    for test in reversed(others):  # the strictest null is the last
        rows = result.summary.filter(statistic=test.row["statistic"]).to_dicts()
        same = [described(result, row) for row in rows if row["series"] == test.row["series"]]
        if test.statistic["headline"] and all(each.is_higher for each in same):
            return replace(test.finding(), question=headline.question, topic=headline.topic)
    return headline


def methods_text(result: Result, cite: references.Cite) -> Iterator[str]:
    settings = result.settings
    if settings["min_rating"] is not None:
        yield f"Events rated below {settings['min_rating']:g} were left out."
    yield from listed_methods(result)
    if settings["strata"]:
        yield f"The built-in nulls mixed events only{within_strata(settings)}."
    if settings["correction"] == "max-t":
        yield f"P-values are two-sided, with max-T correction {cite(references.MAX_T)}."
    else:
        yield "P-values are those of t prediction intervals, with Holm's correction."


def listed_methods(result: Result) -> Iterator[str]:
    """What each of the further statistics is, and what each of their nulls keeps and destroys."""
    rows = result.summary.filter(~_is_own(result))
    for (null,), own in rows.group_by("null", maintain_order=True):
        tests = [
            described(result, row)
            for row in own.unique("statistic", maintain_order=True).head(_MOST_WORDED).to_dicts()
        ]
        yield from filter(None, (test.statistic["definition"] for test in tests))
        nouns = [test.statistic["noun"] for test in tests]
        if more := own["statistic"].n_unique() - len(tests):
            nouns.append(f"{more:,} more")
        words = tests[0].null
        does = "; it ".join(
            f"{verb} {words[verb]}" for verb in ("keeps", "destroys") if words[verb]
        )
        yield (
            f"We compared {listed(nouns)} with {own['replicates'][0]:,} draws of the {null} null"
            + (f", which {does}." if does else ".")
        )


def _is_own(result: Result) -> pl.Expr:
    if result.kind not in _OWN:
        return pl.col("statistic").is_null()
    statistics, nulls = _OWN[result.kind]
    return pl.col("statistic").is_in(statistics) & pl.col("null").is_in(nulls)


def _capital(text: str) -> str:
    return text[:1].upper() + text[1:]
