"""Tests of a statistic against a null, in words: for `null_test`, `memory` and `structure`.

A result keeps the words of each statistic and null in the tables `statistics` and `nulls`, and any
test can be worded from those. `memory` and `structure` have fuller sentences for their built-in
tests, and leave to this module the statistics and nulls that were added to their lists.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import polars as pl

from aftertaste.inference.decision import ADDED_STATISTIC, TEST_COLUMNS, topic_of
from aftertaste.reporting.finding import Finding, capital, interval, p_clause, within_strata
from aftertaste.results import references
from aftertaste.results.decision import Decision
from aftertaste.results.result import Result, Row
from aftertaste.results.wording import listed

_MOST_WORDED = 12
# By a decision's reason.
_OPENINGS = {
    "higher": "Yes.",
    "lower": "No, the reverse.",
    "small": "No, or too little to matter.",
    "unsure": "Undecided.",
}


def answered(
    question: str, decision: Decision, detail: str, advice: str = "", **openings: str
) -> Finding:
    """The short answer, and then the detail. The advice is for an effect that is there.

    `openings` replace the usual short answers, by reason.
    """
    answer = f"{(_OPENINGS | openings)[decision.reason]} {detail}"
    return Finding(question, answer, decision.verdict, advice * (decision.verdict == "present"))


def words_of(result: Result, statistic: str) -> Row:
    """Its `noun`, `question`, `advice` and so on, as `Statistic` describes them."""
    return result.tables["statistics"].filter(statistic=statistic).row(0, named=True)


def row_of(result: Result, decision: Decision) -> Row:
    """The test that a decision is about."""
    names = zip(TEST_COLUMNS, decision.about, strict=True)
    rows = result.summary.filter(pl.col(column).fill_null("") == name for column, name in names)
    return rows.row(0, named=True)


@dataclass(frozen=True)
class Test:
    """A row that is a question by itself, with its decision and the words that go with it."""

    row: Row
    decision: Decision
    statistic: Row
    null: Row

    @classmethod
    def of(cls, result: Result, row: Row, decision: Decision | None = None) -> "Test":
        null = result.tables["nulls"].filter(null=row["null"]).row(0, named=True)
        decision = decision or result.decisions[topic_of(row)]
        return cls(row, decision, words_of(result, row["statistic"]), null)

    @property
    def noun(self) -> str:
        series = self.row["series"]
        return f"{self.statistic['noun']} of “{series}”" if series else self.statistic["noun"]

    @property
    def chart(self) -> str:
        return "-".join(filter(None, self.decision.about))

    def short(self) -> str:
        reason, noun, null = self.decision.reason, capital(self.noun), self.null["noun"]
        if reason == "untested":
            return "Cannot tell from this log."
        if reason == "small":
            return f"No. {noun} is as in {null}, or too near to matter."
        if reason == "unsure":
            return f"Cannot tell. {noun} is within chance of {null}."
        # Without a question of its own, a statistic is only asked whether it differs.
        opening = _OPENINGS[reason if self.statistic["question"] else "higher"]
        meaning = "" if self.row["series"] else self.statistic[reason]
        return f"{opening} {meaning or f'{noun} is {reason}'} than in {null}."

    def figures(self) -> str:
        row = self.row
        if self.decision.reason == "untested":
            return str(row["note"])
        form = "+.1%" if row["relative"] else "+,.3g"
        effect = interval(row["effect"], row["effect_low"], row["effect_high"], form)
        observed, expected = (
            interval(row[key], None, None, ",.4g") for key in ("observed", "null_mean")
        )
        return f"It is {observed} against {expected}, or {effect}, with {p_clause(row['p_value'])}."

    def finding(self) -> Finding:
        question = f"Does {self.noun} differ from that of {self.null['noun']}?"
        if self.statistic["question"]:
            about = f"“{self.row['series']}”, " if self.row["series"] else ""
            question = f"{self.statistic['question']} ({about}against the {self.row['null']} null)"
        advice = self.statistic["advice"] if self.decision.reason == "higher" else ""
        answer = f"{self.short()} {self.figures()}"
        return Finding(
            question, answer, self.decision.verdict, advice, short=self.short(), chart=self.chart
        )


def findings(result: Result) -> Iterator[Finding]:
    for test in tests_to_word(result):
        yield replace(test.finding(), topic="statistic")
    if (tests := len(result.summary)) > _MOST_WORDED:
        present = len(result.summary.filter(verdict="present"))
        answer = f"{present:,} of {tests:,}. The {_MOST_WORDED} clearest are worded here."
        yield Finding("How many of the tests show an effect?", answer)


def tests_to_word(result: Result) -> list[Test]:
    """Those that are a question by themselves; of many, the clearest."""
    rows = result.summary.filter(_stands_alone(result)).with_row_index()
    clearest = rows.sort("p_value", nulls_last=True, maintain_order=True).head(_MOST_WORDED)
    return [Test.of(result, row) for row in clearest.sort("index").to_dicts()]


def built_in_part(result: Result) -> Result:
    """A result of `memory` or `structure`, without the tests that were added to its lists."""
    return replace(result, summary=result.summary.filter(~_stands_alone(result)))


def added_headline(result: Result, topic: str, question: str) -> Finding | None:
    """The headline, if it is an added statistic that has decided it."""
    decision = result.decisions[topic]
    if decision.reason != ADDED_STATISTIC:
        return None
    test = Test.of(result, row_of(result, decision), replace(decision, reason="higher"))
    return replace(test.finding(), question=question, topic=topic)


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
    rows = result.summary.filter(_stands_alone(result))
    for (null,), own in rows.group_by("null", maintain_order=True):
        tests = [
            Test.of(result, row)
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


def _stands_alone(result: Result) -> pl.Series:
    """For each row of the summary, whether it has a decision to itself."""
    topics = map(topic_of, result.summary.iter_rows(named=True))
    return pl.Series([topic in result.decisions for topic in topics], dtype=pl.Boolean)
