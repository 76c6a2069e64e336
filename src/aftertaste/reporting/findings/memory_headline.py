"""The one answer that opens a report: does order matter, and on what time scale?"""

from aftertaste.reporting.findings.memory_words import (
    GRAMS,
    Test,
    noun,
    overall,
    present,
    stated,
    strongest,
    tests,
    why_untested,
)
from aftertaste.results.finding import Finding, effect, listed
from aftertaste.results.result import Result

QUESTION = "Does order matter, and on what time scale?"

_ORDER = ("memory", "same_category", *GRAMS)
_WITHIN = (
    "Use the current session's last events, and split tests by session: accuracy on a session's "
    "next event says little about the next visit."
)
_UNSETTLED = "Before building on it, test a sequential model on each user's next session."
_NO_ORDER = "A model that ignores order should lose little; confirm that with `attribute`."
_MORE_DATA = "Do not build on order yet: more users or longer histories would settle it."


def headline(result: Result) -> Finding:
    whole, within, across = (
        tests(result, *_ORDER, null=null) for null in ("user", "session", "session-order")
    )
    if pull := anchoring_alone(result):
        answer = (
            f"Yes, by anchoring. A rating moves by {effect(pull)} for each point of the previous "
            "item's quality, and no other memory shows within or between sessions."
        )
        advice = "Allow for what was shown just before, when you read or predict a rating."
        return Finding(QUESTION, answer, "present", advice, topic="order")
    found = present(whole) or present(within) or present(across)
    if not found:
        return _without_memory(result, whole or within or across)
    lead = _lead(found)
    inside = next((t for t in within if _name(t) == _name(lead)), None)
    share = inside["effect"] / lead["effect"] if inside and lead["null"] == "user" else None
    opening, advice = _time_scale(result, within, across, share)
    sentences = [opening, stated(lead)]
    if inside and share is not None and inside["verdict"] == "present" and 0 < share <= 1.05:
        sentences.append(f"Order inside sessions gives {min(share, 1):.0%} of that.")
    elif present(within) and lead["null"] != "session":
        sentences.append(stated(_lead(present(within))))
    elif reason := why_untested(result, *_ORDER, null="session"):
        sentences.append(reason)
    if across and lead["null"] != "session-order":
        sentences.append(_across(across, lead))
    return Finding(QUESTION, " ".join(sentences), "present", advice, topic="order")


def anchoring_alone(result: Result) -> Test | None:
    """Anchoring itself makes consecutive ratings alike, so that is no second finding."""
    pulls = present(tests(result, "anchoring"))
    others = [
        test
        for test in present(tests(result, *_ORDER, "carry_over"))
        if test["statistic"] != "memory"
        or test["series"] not in ("rating", "residual")
        or test["null"] == "session-order"
    ]
    return pulls[0] if pulls and not others else None


def _name(test: Test) -> tuple[str, str]:
    return test["statistic"], test["series"]


def _lead(rows: list[Test]) -> Test:
    """The strongest test of the first statistic that has any: their scales differ."""
    first = min(_ORDER.index(row["statistic"]) for row in rows)
    return strongest(row for row in rows if row["statistic"] == _ORDER[first])


def _time_scale(
    result: Result, within: list[Test], across: list[Test], share: float | None
) -> tuple[str, str]:
    if present(within) and present(across):
        if share is not None and share > 0.5:
            return "Yes, mostly within sessions.", _WITHIN
        return "Yes, within sessions and from one to the next.", _UNSETTLED
    if present(within):
        return "Yes, within sessions.", _WITHIN
    if present(across):
        return "Yes, from one session to the next.", "Weight a user's recent sessions more."
    if not result.settings["has_sessions"]:
        return "Yes, on a time scale that a log without times or sessions cannot show.", _UNSETTLED
    if drifting := present(tests(result, "drift")):
        return (
            f"Not shown within or between sessions, but the whole site drifts in "
            f"{listed(noun(row['series']) for row in drifting)}, which looks like memory.",
            "Model the trend over time before any user's sequence, and split tests by time.",
        )
    if overall([row for row in within if row["statistic"] == "memory"]) == "negligible":
        return (
            "Events close in time are alike, but their order inside a session adds nothing.",
            "Use what the current session holds, as a set rather than a sequence.",
        )
    return "Events close in time are related, on a time scale that is not settled.", _UNSETTLED


def _across(rows: list[Test], lead: Test) -> str:
    if shown := present(rows):
        return stated(_lead(shown))
    for row in rows:
        if _name(row) == _name(lead):
            return f"From one session to the next it is {row['verdict']}, at {effect(row)}."
    return stated(_lead(rows))


def _without_memory(result: Result, rows: list[Test]) -> Finding:
    if repeats := present(tests(result, "repeats")):
        answer = f"Repeats are the only sign of it. {stated(repeats[0])}"
        advice = "Compare any sequential model with one that just repeats the last item."
        return Finding(QUESTION, answer, "present", advice, topic="order")
    if not rows:
        answer = f"This log cannot say. {result.summary['note'][0]}"
        advice = "Use a log with longer histories, distinct times and values that vary."
        return Finding(QUESTION, answer, "undecided", advice, topic="order")
    lead = _lead(rows)
    verdict = overall([row for row in rows if row["statistic"] == lead["statistic"]])
    blind = why_untested(result, *_ORDER, null="session")
    if verdict == "negligible":
        opening, advice = "No memory large enough to matter shows.", _NO_ORDER
    else:
        opening, advice = (
            "Undecided: no memory shows, but a small one is not ruled out.",
            _MORE_DATA,
        )
    answer = " ".join(filter(None, [opening, stated(lead), blind]))
    if blind and "not recorded" in blind:
        verdict, advice = (
            "undecided",
            "Record finer times, if order inside sessions is of interest.",
        )
    return Finding(QUESTION, answer, verdict, advice, topic="order")
