"""The answer that opens a memory result: does order matter, on what time scale, and how much?"""

from collections.abc import Iterator

from aftertaste.inference.decision import strongest
from aftertaste.reporting.finding import Finding, interval
from aftertaste.reporting.findings.memory_words import (
    GRAMS,
    present,
    stated,
    tests,
)
from aftertaste.reporting.findings.order_words import (
    CAUSES,
    SCALES,
    Row,
    cue_rows,
    in_ratings,
    leading,
    pattern,
    percent,
    upright,
)
from aftertaste.results import references
from aftertaste.results.decision import Verdict
from aftertaste.results.result import Result
from aftertaste.results.wording import listed

QUESTION = "Does order matter, and on what time scale?"

_WHETHER_IT_PAYS = "A pattern can be real and not pay: `advise` measures what order gains."
_SIZES = {0.03: "a little", 0.1: "moderately", 1.0: "strongly"}  # by the edge that they stay under
_NAMED_STEPS = 3
_STANDS_OUT = 5  # times the expected count
_LONGEST_NAME = 60


def headline(result: Result) -> Finding:
    if "order" not in result.tables:
        return _from_shuffles_alone(result)
    rows = cue_rows(result)
    verdict = _verdict(result, rows)
    opening, short = _yes(rows) if verdict == "present" else _not_found(result, rows, verdict)
    answer = " ".join([opening, *_by_scale(result), *_repeats(result)])
    advice = _WHETHER_IT_PAYS if verdict == "present" else ""
    chart = "order" if rows else ""
    return Finding(QUESTION, answer, verdict, advice, topic="order", short=short, chart=chart)


def methods_text(result: Result, cite: references.Cite) -> Iterator[str]:
    if "order" not in result.tables or not cue_rows(result):
        return
    unit = "event or session" if result.settings["has_sessions"] else "event"
    yield (
        f"Order was tested by how often cues from one {unit} told its neighbour from a decoy two "
        "to four steps away, with users as the independent units and Holm's correction "
        f"{cite(references.HOLM)}. An edge counted only if it exceeded what other users' events "
        "matched in time or position, or one ranking of the items, could give, and survived "
        "dropping the items and the users that contributed most."
    )


def _verdict(result: Result, rows: list[Row]) -> Verdict:
    if present(rows):
        return "present"
    unrecorded = any("not recorded" in note for note in _blind_notes(result))
    ruled_out = rows and all(row["verdict"] == "negligible" for row in rows)
    return "negligible" if ruled_out and not unrecorded else "undecided"


def _yes(rows: list[Row]) -> tuple[str, str]:
    lead = upright(leading(rows))
    size = next(word for limit, word in _SIZES.items() if abs(lead["effect"]) < limit)
    scales = list(dict.fromkeys(row["scale"] for row in present(rows)))
    where = SCALES[scales[0]] if len(scales) == 1 else "within sessions and between them"
    unit = "session" if lead["scale"] == "across-sessions" else "event"
    baseline = _baseline(lead)
    short = (
        f"Yes, {size}, {where}. The last {unit} picks out the next "
        f"{percent(lead['observed'], baseline)} of the time, against "
        f"{percent(baseline, lead['observed'])} without order."
    )
    return f"Yes, {size}, {where}.", short


def _not_found(result: Result, rows: list[Row], verdict: Verdict) -> tuple[str, str]:
    opening = "No." if verdict == "negligible" else "Cannot tell."
    if not rows:
        unrecorded = any("not recorded" in note for note in _blind_notes(result))
        why = "the log does not record it" if unrecorded else "too few histories are long enough"
        return opening, f"{opening} Order cannot be tested: {why}."
    lead = leading(rows)
    if lead["explained_by"]:
        reason = f"What looks like order comes from {CAUSES[lead['explained_by']]}"
        reason += "." if verdict == "negligible" else ", and none shows beyond that."
    elif verdict == "negligible":
        reason = "What came just before tells next to nothing about what comes next."
    elif all(row["verdict"] == "negligible" for row in rows):
        reason = "No order shows between sessions, and the order inside them is not recorded."
    else:
        reason = "No order shows clearly, but the log is too small or sparse to rule it out."
    return f"{opening} {reason}", f"{opening} {reason}"


def _by_scale(result: Result) -> Iterator[str]:
    """The scale with the leading edge comes first, and its steps are the ones named."""
    everywhere = cue_rows(result)
    first = leading(everywhere)["scale"] if everywhere else None
    for scale in sorted(SCALES, key=lambda name: name != first):
        if not (rows := cue_rows(result, scale)):
            continue
        lead, where = leading(rows), SCALES[scale].capitalize()
        if lead["verdict"] == "present":
            yield from _order(result, where, lead, rows, in_full=scale == first)
        elif lead["explained_by"]:
            yield _something_else(result, where, lead)
        else:
            bound = max(abs(row[end]) for row in rows for end in ("effect_low", "effect_high"))
            yield f"{where}, order adds no more than {100 * bound:.1f} points to a coin's 50%."
            yield from (row["note"] for row in rows if row["note"])
            yield from _lone_step(result, scale)
    yield from _blind_notes(result)
    if first == "history" and present(everywhere):
        yield (
            "Without a clock, the log cannot show the time scale, nor rule out that these items "
            "were in fashion, or chosen, together."
        )


def _order(result: Result, where: str, lead: Row, rows: list[Row], in_full: bool) -> Iterator[str]:
    row, others = upright(lead), ""
    if _baseline(row) != 0.5:
        others = f", and other users' events from the same time or position {row['baseline']:.1%}"
    # The opening has named the scale already, if there is only one.
    alone = len({each["scale"] for each in present(cue_rows(result))}) == 1
    what = pattern(lead)[0].upper() + pattern(lead)[1:] if alone else f"{where}, {pattern(lead)}"
    yield f"{what}: {_wins(row)}, where a coin gives 50%{others}."
    if not in_full:
        return
    if also := [each for each in present(rows) if in_ratings(each) != in_ratings(lead)]:
        yield f"Also, {pattern(leading(also))} ({upright(leading(also))['observed']:.1%})."
    yield (
        f"Without the items that contribute most it is {row['without_items']:.1%}, and without "
        f"the users who do, {row['without_users']:.1%}."
    )
    if any(not in_ratings(each) for each in present(rows)):
        steps = listed(map(_step, _steps(result, lead["scale"])[:_NAMED_STEPS]))
        yield f"The steps that contribute most: {steps}." if steps else "No one step stands out."


def _something_else(result: Result, where: str, lead: Row) -> str:
    row, cause = upright(lead), lead["explained_by"]
    if cause == "sorting":
        why = (
            f"one ranking of the items explains {row['ranked_share']:.0%} of the steps, as after "
            "an export's sorting, or where everybody takes one route"
        )
    elif cause in ("items", "users"):
        rest = row[f"without_{cause}"]
        why = f"that rests on a few {cause}"
        why += "" if rest is None else f", without which it is {rest:.1%}"
        if cause == "items" and (steps := _steps(result, lead["scale"])):
            why += f"; the largest step is {_step(steps[0])}"
    else:
        why = (
            f"other users' events give {row['baseline']:.1%} when they are matched on "
            f"{'the time' if CAUSES[cause] == 'trends' else CAUSES[cause]}"
        )
    return f"{where}, {_wins(row, 'the best cue')}, but {why}."


def _lone_step(result: Result, scale: str) -> Iterator[str]:
    """A till's or a site's own pair of lines is too rare to move a cue, yet fools other tests."""
    for step in _steps(result, scale)[:1]:
        if step["steps"] >= _STANDS_OUT * step["expected"]:
            yield (
                f"One step stands out, {_step(step)}, but it is {step['share']:.2%} of all steps, "
                "and no verdict should rest on it."
            )


def _wins(row: Row, cue: str = "that") -> str:
    rate = interval(row["observed"], row["low"], row["high"], ".1%")
    return f"{cue} tells what came next from what came a few steps later {rate} of the time"


def _baseline(row: Row) -> float:
    return row["baseline"] if row["baseline"] >= 0.505 else 0.5


def _steps(result: Result, scale: str) -> list[Row]:
    steps = result.tables.get("transitions")
    return [] if steps is None else steps.filter(scale=scale, beyond_chance=True).to_dicts()


def _step(step: Row) -> str:
    def name(side: str) -> str:
        title = step.get(f"{side}title")
        if not title or step.get("title") == step.get("next_title"):
            title = f"{title} [{step[f'{side}item']}]" if title else str(step[f"{side}item"])
        return f"“{title if len(title) <= _LONGEST_NAME else title[: _LONGEST_NAME - 1] + '…'}”"

    counts = f"{step['steps']:,} times, against {step['expected']:,.0f} expected"
    return f"{name('')} then {name('next_')} ({counts})"


def _blind_notes(result: Result) -> list[str]:
    table = result.tables["order"]
    return table.filter(table["statistic"].is_null())["note"].to_list()


def _repeats(result: Result) -> Iterator[str]:
    """A trend makes users meet the same item again too, so a scale with one is left out."""
    explained = {row["scale"] for row in cue_rows(result) if row["explained_by"]}
    found = result.tables["order"].filter(statistic="repeats", verdict="present").to_dicts()
    if any(row["effect"] > 0 and row["scale"] not in explained for row in found):
        yield "Users return to the items that they chose last, which is repeats and not order."


def _from_shuffles_alone(result: Result) -> Finding:
    """For `core`, and for results that were saved before there was a test of order."""
    again = "leave out --core" if result.settings.get("core") else "run `memory` again"
    rows = tests(result, "memory") or tests(result, "same_category", *GRAMS)
    if found := present(rows) or present(tests(result, "same_category", *GRAMS)):
        reason = "Histories differ from shuffled ones, but trends or a sorted export can do that."
    else:
        reason = "Histories were only compared with shuffled ones, and no difference showed."
    sentences = ["Cannot tell.", reason]
    if found or rows:
        sentences.append(stated(strongest(found or rows)))
    else:
        sentences[1] = "Nothing in this log could be compared with its shuffles."
    advice = f"For the test of order, {again}."
    short = " ".join(sentences[:2])
    return Finding(QUESTION, " ".join(sentences), "undecided", advice, topic="order", short=short)
