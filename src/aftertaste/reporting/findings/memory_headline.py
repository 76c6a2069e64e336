"""The answer that opens a memory result: does order matter, on what time scale, and how much?

It words the table of `patterns.order`, which has a row for each *predictor* on each time *scale*;
`order_words` explains the columns. A *step* is one item and then another, from `transitions`.
"""

from collections.abc import Iterator

from aftertaste.inference.decision import strongest as strongest_test
from aftertaste.patterns.order.decision import (
    FEW_USERS,
    NOT_RECORDED,
    TABLE,
    strongest,
)
from aftertaste.reporting.finding import Finding, interval
from aftertaste.reporting.findings.memory_words import GRAMS, present, stated, tests
from aftertaste.reporting.findings.order_words import (
    CAUSES,
    SCALES,
    in_ratings,
    oriented,
    pattern,
    predictors,
)
from aftertaste.results import references
from aftertaste.results.decision import Decision
from aftertaste.results.result import Result, Row
from aftertaste.results.wording import listed

QUESTION = "Does order matter, and on what time scale?"

_WHETHER_IT_PAYS = "A pattern can be real and not pay: `advise` measures what order gains."
_SIZES = {0.03: "a little", 0.1: "moderately", 1.0: "strongly"}  # for effects below these
_NAMED_STEPS = 3
_STANDS_OUT = 5  # times the expected count
_LONGEST_NAME = 60
_WHY_NOT = {  # by the decision's reason
    "no-effect": "What came just before tells next to nothing about what comes next.",
    "partly-recorded": "No order shows between sessions, and the order inside them is not "
    "recorded.",
    "imprecise": "No order shows clearly, but the log is too small or sparse to rule it out.",
    NOT_RECORDED: "Order cannot be tested: the log does not record it.",
    FEW_USERS: "Order cannot be tested: too few histories are long enough.",
}
_HOW_TO_TEST = {"core": "leave out --core", "not-tested": "run `memory` again"}


def headline(result: Result) -> Finding:
    decision = result.decisions["order"]
    if decision.reason in _HOW_TO_TEST:
        return _from_shuffles_alone(result, decision)
    if decision.verdict == "present":
        (opening, short), advice = _yes(result, decision), _WHETHER_IT_PAYS
    else:
        (opening, short), advice = _not_found(result, decision), ""
    answer = " ".join([opening, *_by_scale(result), *_repeats(result)])
    chart = "order" if decision.about else ""
    return Finding(QUESTION, answer, decision.verdict, advice, "order", short, chart)


def methods_text(result: Result, cite: references.Cite) -> Iterator[str]:
    if TABLE not in result.tables or not predictors(result):
        return
    unit = "event or session" if result.settings["has_sessions"] else "event"
    yield (
        f"Order was tested by how often predictors from one {unit} told its neighbour from a decoy "
        "two to four steps away, with users as the independent units and Holm's correction "
        f"{cite(references.HOLM)}. An effect counted only if it exceeded what other users' events "
        "matched in time or position, or one ranking of the items, could give, and survived "
        "dropping the items and the users that contributed most."
    )


def _deciding_row(result: Result, decision: Decision) -> Row:
    names = dict(zip(("scale", "statistic", "series"), decision.about, strict=True))
    return result.tables[TABLE].filter(**names).row(0, named=True)


def _yes(result: Result, decision: Decision) -> tuple[str, str]:
    """The opening of the answer, and the short answer."""
    best, rows = oriented(_deciding_row(result, decision)), predictors(result)
    size = next(word for limit, word in _SIZES.items() if abs(best["effect"]) < limit)
    scales = list(dict.fromkeys(row["scale"] for row in present(rows)))
    where = SCALES[scales[0]] if len(scales) == 1 else "within sessions and between them"
    short = f"Yes, {size}, {where}: what came just before tells about what comes next."
    return f"Yes, {size}, {where}.", short


def _not_found(result: Result, decision: Decision) -> tuple[str, str]:
    """The opening of the answer, and the short answer."""
    is_no = decision.verdict == "negligible"
    opening = "No." if is_no else "Cannot tell."
    if decision.reason == "explained":
        cause = CAUSES[_deciding_row(result, decision)["explained_by"]]
        why = f"What looks like order comes from {cause}"
        why += "." if is_no else ", and none shows beyond that."
    else:
        why = _WHY_NOT[decision.reason]
    short = f"{opening} {why}"
    # Without any predictor, the notes of the untested scales go on to say why.
    return short if decision.about else opening, short


def _by_scale(result: Result) -> Iterator[str]:
    """The scale with the strongest effect comes first, and its steps are the ones named."""
    everywhere = predictors(result)
    first = strongest(everywhere)["scale"] if everywhere else None
    for scale in sorted(SCALES, key=lambda name: name != first):
        if not (rows := predictors(result, scale)):
            continue
        best, where = strongest(rows), SCALES[scale].capitalize()
        if best["verdict"] == "present":
            yield from _order(result, where, best, rows, in_full=scale == first)
        elif best["explained_by"]:
            yield _explained_away(result, where, best)
        else:
            bound = max(abs(row[end]) for row in rows for end in ("effect_low", "effect_high"))
            yield f"{where}, order adds no more than {100 * bound:.1f} points to a coin's 50%."
            yield from (row["note"] for row in rows if row["note"])
            yield from _lone_step(result, scale)
    yield from _untested_scales(result)
    if first == "history" and present(everywhere):
        yield (
            "Without a clock, the log cannot show the time scale, nor rule out that these items "
            "were in fashion, or chosen, together."
        )


def _order(result: Result, where: str, best: Row, rows: list[Row], in_full: bool) -> Iterator[str]:
    row, others = oriented(best), ""
    if _baseline(row) != 0.5:
        others = f", and other users' events from the same time or position {row['baseline']:.1%}"
    # The opening has named the scale already, if there is only one.
    alone = len({each["scale"] for each in present(predictors(result))}) == 1
    what = pattern(best)[0].upper() + pattern(best)[1:] if alone else f"{where}, {pattern(best)}"
    yield f"{what}: {_wins(row)}, where a coin gives 50%{others}."
    if not in_full:
        return
    if also := [each for each in present(rows) if in_ratings(each) != in_ratings(best)]:
        yield f"Also, {pattern(strongest(also))} ({oriented(strongest(also))['observed']:.1%})."
    yield (
        f"Without the items that contribute most it is {row['without_items']:.1%}, and without "
        f"the users who do, {row['without_users']:.1%}."
    )
    if any(not in_ratings(each) for each in present(rows)):
        steps = listed(map(_step, _steps(result, best["scale"])[:_NAMED_STEPS]))
        yield f"The steps that contribute most: {steps}." if steps else "No one step stands out."


def _explained_away(result: Result, where: str, best: Row) -> str:
    row, cause = oriented(best), best["explained_by"]
    if cause == "sorting":
        why = (
            f"one ranking of the items explains {row['ranked_share']:.0%} of the steps, as after "
            "an export's sorting, or where everybody takes one route"
        )
    elif cause in ("items", "users"):
        rest = row[f"without_{cause}"]
        why = f"that rests on a few {cause}"
        why += "" if rest is None else f", without which it is {rest:.1%}"
        if cause == "items" and (steps := _steps(result, best["scale"])):
            why += f"; the largest step is {_step(steps[0])}"
    else:
        why = (
            f"other users' events give {row['baseline']:.1%} when they are matched on "
            f"{'the time' if CAUSES[cause] == 'trends' else CAUSES[cause]}"
        )
    return f"{where}, {_wins(row, 'the best predictor')}, but {why}."


def _lone_step(result: Result, scale: str) -> Iterator[str]:
    """A till's own pair of lines is too rare to move a win rate, yet fools other tests."""
    for step in _steps(result, scale)[:1]:
        if step["steps"] >= _STANDS_OUT * step["expected"]:
            yield (
                f"One step stands out, {_step(step)}, but it is {step['share']:.2%} of all steps, "
                "and no verdict should rest on it."
            )


def _wins(row: Row, subject: str = "that") -> str:
    rate = interval(row["observed"], row["low"], row["high"], ".1%")
    return f"{subject} tells what came next from what came a few steps later {rate} of the time"


def _baseline(row: Row) -> float:
    """The win rate without order. Within half a point of ½, or below, it is worded as a coin's."""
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


def _untested_scales(result: Result) -> list[str]:
    table = result.tables[TABLE]
    return table.filter(table["statistic"].is_null())["note"].to_list()


def _repeats(result: Result) -> Iterator[str]:
    """A trend makes users meet the same item again too, so a scale with one is left out."""
    explained = {row["scale"] for row in predictors(result) if row["explained_by"]}
    found = result.tables[TABLE].filter(statistic="repeats", verdict="present").to_dicts()
    if any(row["effect"] > 0 and row["scale"] not in explained for row in found):
        yield "Users return to the items that they chose last, which is repeats and not order."


def _from_shuffles_alone(result: Result, decision: Decision) -> Finding:
    """For `core`, and for results that were saved before there was a test of order."""
    rows = tests(result, "memory") or tests(result, "same_category", *GRAMS)
    if found := present(rows) or present(tests(result, "same_category", *GRAMS)):
        reason = "Histories differ from shuffled ones, but trends or a sorted export can do that."
    else:
        reason = "Histories were only compared with shuffled ones, and no difference showed."
    sentences = ["Cannot tell.", reason]
    if found or rows:
        sentences.append(stated(strongest_test(found or rows)))
    else:
        sentences[1] = "Nothing in this log could be compared with its shuffles."
    advice = f"For the test of order, {_HOW_TO_TEST[decision.reason]}."
    short = " ".join(sentences[:2])
    return Finding(QUESTION, " ".join(sentences), decision.verdict, advice, "order", short)
