"""The headline of `structure`: whether users have a lasting taste, and what else was found.

It words the table that `patterns.taste.analysis` describes. A row's *rate* is how often one part of
a user's history picks out its other part from a comparable user's. Users are *divided* if they were
compared only within a column's values, or on one side of a *break*: a cut of the network into
pieces that share hardly any items.
"""

from collections.abc import Iterator

from aftertaste.patterns.taste.decision import TABLE, lasting_rows
from aftertaste.patterns.taste.table import FEWEST_USERS
from aftertaste.reporting.finding import Finding, interval, within_strata
from aftertaste.results.decision import Decision
from aftertaste.results.result import Result, Row
from aftertaste.results.wording import listed

QUESTION = "Do users have a lasting taste?"
CHART = "lasting-taste"

_SIZES = ((0.75, "strong"), (0.6, "moderate"), (0.0, "weak"))  # from these rates up
_MANY_REPEATS = 0.1
_FAILED = {
    "fades": "fades along the histories",
    "few-contributors": "rests on a few items",
    "divided": "is what a column or a break in the network leaves",
}
# Why there is no rate: in short, in full, and what would give one.
_NO_RATE = {
    "one-visit": (
        "users have one visit each",
        f"Fewer than {FEWEST_USERS} users have a second visit with a new item, so there are no "
        "later visits to compare with.",
        "The test needs ids that follow a person from one visit to the next.",
    ),
    "like-one-visit": (
        "each history may be a single visit",
        "The log marks no visits, and most histories are as short as a single one.",
        "If users do come back, name the times with --time or the visits with --session.",
    ),
    "few-users": (
        "too few users have enough history",
        f"The test needs {FEWEST_USERS} users with four or more items from two or more visits, "
        "and other users who chose some of the same items.",
        "",
    ),
}


def headline(result: Result) -> Finding:
    decision = result.decisions["taste"]
    if decision.reason == "not-tested":
        return _never_tested()
    words = _Words(result, decision)
    if decision.reason in _NO_RATE:
        return words.no_rate()
    return {
        "present": words.present,
        "caution": words.divided,
        "negligible": words.absent,
        "undecided": words.undecided,
    }[decision.verdict]()


def _never_tested() -> Finding:
    return Finding(
        QUESTION,
        "Cannot tell. This result was saved without the test of lasting taste. Its network "
        "statistics do not tell taste from visits, fast trends or unequal activity.",
        "undecided",
        "Run structure again on the log.",
        topic="taste",
        short="Cannot tell: this result was saved without the test of lasting taste.",
    )


class _Words:
    """Each kind of answer, from one result's decision and the rows of its table."""

    def __init__(self, result: Result, decision: Decision) -> None:
        self.table, self.decision = result.tables[TABLE], decision
        (self.row,) = self.rows("lasting", series=decision.about[0])  # the one that decided
        self.order = result.log["order"]
        self.marks_visits = self.order == "time" or "session" in result.log["roles"]
        self.strata = within_strata(result.settings)

    def rows(self, test: str, **equal: str) -> list[Row]:
        return [*self.table.filter(test=test, **equal).iter_rows(named=True)]

    def present(self) -> Finding:
        row = self.row
        size = next(name for least, name in _SIZES if row["rate"] >= least)
        kind = f"a {size} one" + (", in ratings" if row["series"] == "ratings" else "")
        sentences = [f"Yes, {kind}.", self._rate(row)]
        for pooled in self.rows("pooled", series=row["series"]):
            sentences.append(
                f"That allows for {_division(row)}; ignoring it gives {pooled['rate']:.1%}."
            )
        sentences += [*self._other_series(), self._ruled_out()]
        short = f"Yes, {kind}: {self._claim(row, 'tell about')}."
        advice = (
            "A taste can be real and not pay: advise measures what a recommender gains from it."
        )
        return self._finding(sentences, short, advice)

    def divided(self) -> Finding:
        row = self.row
        (pooled,) = self.rows("pooled", series=row["series"])
        if self.decision.reason == "break":
            side = "on the same side of the break"
            short = (
                "Cannot tell: a break in the network splits users into groups with their own items."
            )
            opening = (
                f"Cannot tell taste from {_division(row)}. The parts may be separate stores, or "
                "tastes with nothing in common."
            )
        elif self.decision.reason == "column":
            side = "with the same value"
            short = f"No, not beyond {_division(row)}, which explains what looks like taste."
            opening = short
        else:
            side = "with the same value"
            short = f"Cannot tell: users differ with {_division(row)}, but not clearly beyond it."
            opening = short
        inside = "too few are left to test" if row["rate"] is None else f"it is {_percent(row)}"
        sentences = [opening, self._rate(pooled), f"Among users {side}, {inside}."]
        return self._finding(sentences, short)

    def no_rate(self) -> Finding:
        brief, why, advice = _NO_RATE[self.decision.reason]
        together = self.rows("adjacent", verdict="present")
        short = f"Cannot tell: {brief}." + " Items do go together." * bool(together)
        return self._finding(["Cannot tell.", why, *self._instead()], short, advice)

    def absent(self) -> Finding:
        row = self.row
        opening = "No, or too little to matter" if self.decision.reason == "too-small" else "No"
        sentences = [f"{opening}.", self._rate(row), *self._other_series(), *self._instead()]
        short = f"{opening}: {self._claim(row, 'tell next to nothing about')}."
        if self.rows("with-trends", verdict="present"):
            short = f"{opening}: users differ in when they come, so trends only look like taste."
        elif self.rows("adjacent", verdict="present"):
            short = f"{opening}: items chosen close together go together, but that does not last."
        return self._finding(sentences, short)

    def undecided(self) -> Finding:
        row = self.row
        limit = f"{0.5 + row['band']:.0%}"
        if self.decision.reason == "few-contributors":
            (rest,) = self.rows("without-largest", series=row["series"])
            brief = "what looks like taste rests on a few items"
            left = (
                "too little is left to test" if rest["rate"] is None else f"it is {_percent(rest)}"
            )
            why = f"Without the few items that add most to that rate, {left}."
        elif self.decision.reason == "fades":
            brief = "likeness fades along each history, and is not seen to level off"
            why = (
                f"The likeness of {row['series']} fades with the distance between them, as in a "
                "chain of items, and is not seen to level off."
            )
        else:
            brief = f"no taste is shown, but {row['users']:,} users cannot rule one out"
            if row["low"] > 0.5:
                brief = "there are signs of a taste, but it may be chance or too small to matter"
            why = f"Taste needs a rate over {limit} and beyond chance: neither shown nor ruled out."
        sentences = ["Cannot tell.", self._rate(row), why, *self._other_series(), *self._instead()]
        return self._finding(sentences, f"Cannot tell: {brief}.")

    def _finding(self, sentences: list[str], short: str, advice: str = "") -> Finding:
        chart = CHART if self.table["rate"].count() else ""
        answer = " ".join(sentences)
        return Finding(QUESTION, answer, self.decision.verdict, advice, "taste", short, chart)

    def _claim(self, row: Row, verb: str = "pick out") -> str:
        if self.order == "none":
            return f"half of a user's {row['series']} {verb} their other half"
        return f"a user's earlier {row['series']} {verb} their later ones"

    def _rate(self, row: Row) -> str:
        return (
            f"{self._claim(row).capitalize()} from a comparable user's{self.strata} "
            f"{_percent(row)} of the time, where a coin gives 50%."
        )

    def _ruled_out(self) -> str:
        """What the test allows for, and what this log gives it no means to."""
        allowed = {
            "trends": self.order == "time",
            "single visits": self.marks_visits,
            "chains of items": self.order != "none",
            "repeats": True,
            "unequal activity": True,
        }
        text = f"The test allows for {listed(name for name, can in allowed.items() if can)}."
        if lacking := [name for name, can in allowed.items() if not can]:
            absent = "order" if self.order == "none" else "real times"
            text += f" The log has no {absent}, so {listed(lacking)} may be part of it."
        return text

    def _instead(self) -> Iterator[str]:
        """What sets users apart, and is no taste."""
        for row in self.rows("with-trends", verdict="present"):
            yield (
                f"With trends left in, the rate for choices is {row['rate']:.1%}: what "
                "everybody chooses changes with time, and users come at different times."
            )
        for row in self.rows("adjacent", verdict="present"):
            which = "a few of a user's choices pick out the next few"
            if self.order == "none":
                which = "a few of a user's items pick out a few others"
            yield f"Items do go together: {which} {_percent(row)} of the time."
        if (repeats := self.table["repeats"][0]) >= _MANY_REPEATS:
            yield f"Repeats of a user's own items, {repeats:.0%} of events, do not count as taste."

    def _other_series(self) -> Iterator[str]:
        for other in lasting_rows(self.table):
            if other["series"] != self.row["series"] and other["rate"] is not None:
                meaning = "does not show taste"
                if other["verdict"] == "present":
                    meaning = "shows taste too"
                elif other["reason"] and other["low"] > 0.5:
                    meaning = _FAILED[other["reason"]]
                yield f"For {other['series']} the rate is {_percent(other)}, which {meaning}."


def _percent(row: Row) -> str:
    return interval(row["rate"], row["low"], row["high"], ".1%")


def _division(row: Row) -> str:
    named = [f"the column {row['within']}"] if row["within"] else []
    if row["parts"]:
        named.append(f"a break in the network ({row['parts']:,} parts that share hardly any items)")
    return " together with ".join(named)


def methods_text(result: Result) -> Iterator[str]:
    if TABLE not in result.tables:
        return
    rows = result.tables[TABLE].filter(test="lasting").drop_nulls("rate").to_dicts()
    if not rows:
        return
    order = result.log["order"]
    tested = listed(
        f"in {row['series']} ({row['users']:,} users, gap {row['gap']})" for row in rows
    )
    split = "at random into two parts" if order == "none" else "into an earlier and a later part"
    confounders = "activity" + " and other users' choices at the same time" * (order == "time")
    yield (
        f"Lasting taste was tested {tested}, by splitting each user's first-time choices {split}, "
        "with a gap of that many choices between them. Items were given vectors learnt "
        f"from other users and adjusted for {confounders}, and the statistic is how often one part "
        "fits the user's own other part better than a matched user's, with users as the units of a "
        "t interval."
    )
