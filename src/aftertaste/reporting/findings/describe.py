"""How a log was read, and what about it calls for care."""

from collections.abc import Iterator

import polars as pl

from aftertaste.log.names import listed
from aftertaste.reporting.finding import Finding
from aftertaste.results.result import Result, Row
from aftertaste.results.wording import counted

_NOTABLE = 0.05  # the share of repeats, or of missing ratings, that is remarked on
_LISTED_COLUMNS = 25
_LISTED_TYPES = 12
_MANY = 0.25  # the same for tied times; for rare items it is twice this
_SHORT_HISTORY = 3


def findings(result: Result) -> Iterator[Finding]:
    facts = result.summary.row(0, named=True) | result.tables["details"].row(0, named=True)
    yield Finding("How was the log read?", " ".join(_reading(result)), topic="reading")
    if not facts["events"]:
        return
    yield Finding("What does it hold?", " ".join(_contents(result, facts)))
    yield from _about_rows(result, facts)
    yield from _about_repeats(facts)
    yield from _about_order(result, facts)
    yield from _about_ratings(facts)
    yield from _about_network(facts)


def _caution(question: str, answer: str, advice: str, short: str) -> Finding:
    return Finding(question, answer, "caution", advice, topic="caution", short=short)


def _percent(share: float) -> str:
    return f"{share:.0%}" if 0.095 <= share <= 0.99 or share in (0, 1) else f"{100 * share:.3g}%"


def _reading(result: Result) -> Iterator[str]:
    log = result.log
    if log["roles"]:
        parts = (f"{role} from {_column(name)}" for role, name in log["roles"].items())
        yield f"As {log['format']}: {', '.join(parts)}."
    else:
        yield "It is simulated." if log["simulated"] else "It was built in memory."
    if not log["has_ratings"]:
        yield "It has no ratings."
    yield {
        "time": f"Times are {log['time_unit'] or 'dates'}, shown in UTC.",
        "counter": "Its times are a counter, which gives order but no gaps.",
        "file": "It has no times, so the order of its rows stands for the order of events.",
        "none": "It has no times and no order.",
    }[log["order"]]
    for (describes,), table in result.tables["columns"].group_by("describes", maintain_order=True):
        title = "Other columns" if describes == "event" else "Item attributes"
        yield f"{title}: {listed(table['column'].to_list(), _LISTED_COLUMNS)}."
    if skipped := log["skipped"]:
        counts = (f"{kind}, {lines:,}" for kind, lines in skipped.items())
        yield f"Lines that hold no event: {'; '.join(counts)}."
    left_out = [f"{rows:,} for {reason}" for reason, rows in log["left_out"].items()]
    yield f"Rows left out: {'; '.join(left_out)}." if left_out else "No row was left out."
    yield from log["notes"]


def _column(name: str) -> str:
    return name if name.removeprefix("column ").isdecimal() else repr(name)


def _contents(result: Result, facts: Row) -> Iterator[str]:
    sizes = [counted(facts[f"{noun}s"], noun) for noun in ("event", "user", "item", "link")]
    span = (
        f", from {facts['first_time'][:10]} to {facts['last_time'][:10]}"
        if facts["first_time"]
        else ""
    )
    yield f"{sizes[0]} by {sizes[1]} on {sizes[2]}{span}."
    threshold = result.settings["min_rating"]
    rated = "" if threshold is None else f" with ratings below {threshold:g} left out"
    yield f"That makes {sizes[3]}{rated}, {_percent(facts['sparsity'])} of all user-item pairs."
    yield f"The median user's number of events is {facts['median_history']:,.10g}."
    if facts["rating_mean"] is not None:
        scale = f"{facts['rating_low']:g} to {facts['rating_high']:g}"
        yield f"Ratings run from {scale}, with a mean of {facts['rating_mean']:.2f}."


def _about_rows(result: Result, facts: Row) -> Iterator[Finding]:
    flagged = result.tables["flagged"]
    for side, question in ("user", "Is every user one person?"), ("item", "Is every item real?"):
        if len(ids := flagged.filter(pl.col(side).is_not_null())):
            reasons = ids["reason"].value_counts().sort("reason").iter_rows()
            why = "; ".join(f"{number:,} where it {reason}" for reason, number in reasons)
            yield _caution(
                question,
                f"Perhaps not. Flagged: {counted(len(ids), f'{side} id')} ({why}), with "
                f"{_percent(ids['events'].sum() / facts['events'])} of the events.",
                f"See the table `flagged`, and leave an id out with --where '{side}!=ID'"
                + (", or the busiest users with --max-events." if side == "user" else "."),
                f"{counted(len(ids), side)} may not be real.",
            )
    for (name,), types in result.tables["event_types"].group_by("column", maintain_order=True):
        if len(types) > 1:
            commonest = types.head(_LISTED_TYPES).iter_rows()
            shares = [f"{kind!r} {_percent(n / facts['events'])}" for _, kind, n in commonest]
            shares += ["…"] * (len(types) > _LISTED_TYPES)
            yield _caution(
                "Are all events of one kind?",
                f"No. Column {name!r} holds {', '.join(shares)}, and all count alike.",
                f"To study one kind, give --where '{name}=VALUE'.",
                f"Events of {len(types)} kinds count alike.",
            )


def _about_repeats(facts: Row) -> Iterator[Finding]:
    if facts["repeat_share"] < _NOTABLE:
        return
    question, share = "Do users come back to the same items?", _percent(facts["repeat_share"])
    answer = (
        f"Yes: {share} of events repeat a user-item pair. Repeats stay events in histories, and "
        "make one link in the network."
    )
    if facts["baskets"]:  # buying again is what a shop's customers do
        yield Finding(question, answer)
    else:
        advice = "If they are duplicates rather than choices, give --drop-repeats."
        yield _caution(question, answer, advice, f"{share} of events are repeats.")


def _about_order(result: Result, facts: Row) -> Iterator[Finding]:
    question, order = "Is the order of events known?", result.log["order"]
    if order == "none":
        reason = result.log["no_order"] or "The log does not record it."
        advice = "Results on the network do not need an order."
        yield _caution(question, f"No. {reason}", advice, "The order of events is unknown.")
        return
    if order == "file":
        yield _caution(
            question,
            "Only if the rows are in order: the log has no times.",
            "Check that nothing sorted the file, or name a column with --time.",
            "No times: the order of rows is trusted.",
        )
    share = _percent(facts["tied_share"] or 0)
    tied = f"{share} of a user's consecutive events share a"
    ties = "Tied events are put in random order; give --ties file if the rows are in true order."
    if facts["baskets"]:
        answer = f"From basket to basket. A basket's items are chosen together, so {tied} time."
        yield Finding(question, answer)
    elif facts["whole_days"]:
        answer = f"Only from day to day: times are whole days, and {tied} day."
        yield _caution(question, answer, ties, "Order within a day is unknown.")
    elif (facts["tied_share"] or 0) >= _MANY:
        answer = f"Not wholly: {tied} time, as when events are logged in batches."
        yield _caution(question, answer, ties, f"{share} of consecutive events share a time.")
    if facts["missing_times"]:
        events = counted(facts["missing_times"], "event")
        yield _caution(
            "Does every event have a time?",
            f"No: the time is missing from {events}.",
            "Such events still make links, but are left out of histories.",
            f"The time is missing from {events}.",
        )
    if facts["median_history"] < _SHORT_HISTORY:
        yield _caution(
            "Are histories long enough to study?",
            "Often not: at least half of the users have only one or two events.",
            "Results on order describe the users with longer histories, who may not be typical.",
            "Most users have only one or two events.",
        )


def _about_ratings(facts: Row) -> Iterator[Finding]:
    if facts["rating_mean"] is not None and facts["rating_low"] == facts["rating_high"]:
        yield _caution(
            "Do ratings vary?",
            f"No: every rating is {facts['rating_low']:g}, so ratings can show no pattern.",
            "Give --rating none, or name another column with --rating.",
            "All ratings are equal.",
        )
    if (facts["missing_ratings"] or 0) >= _NOTABLE * facts["events"]:
        share = _percent(facts["missing_ratings"] / facts["events"])
        yield _caution(
            "Does every event have a rating?",
            f"No: {share} have none.",
            "Such events still make links, whatever --min-rating is.",
            f"{share} of events have no rating.",
        )


def _about_network(facts: Row) -> Iterator[Finding]:
    if facts["sparsity"] == 1:
        yield _caution(
            "Do users choose among the items?",
            "No: every user has every item, so there is no taste to find and nothing to recommend.",
            "If there are ratings, --min-rating keeps only the items that users liked.",
            "Every user has every item.",
        )
    elif facts["rare_item_share"] >= 2 * _MANY:
        share = _percent(facts["rare_item_share"])
        yield _caution(
            "Is there enough evidence on each item?",
            f"Often not: {share} of items have only one or two links.",
            "Expect any recommender to rank them poorly. --k-core leaves them out, and so flatters "
            "every method.",
            f"{share} of items have only one or two users.",
        )
