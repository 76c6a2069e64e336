"""Reading the table of the order test, for its sentences and its chart.

A row is one *predictor*, a score by which one event may foretell another, on one time scale. Its
`observed` is the *win rate*: how often it scores what came next above what came a few steps later.
`baseline` is the rate that is not due to order, and `effect` the difference. `explained_by` names
the check, if any, that has shown a high rate to be something else.
"""

from aftertaste.patterns.order.decision import TABLE, predictor_rows
from aftertaste.reporting.findings.memory_words import noun
from aftertaste.results.result import Result, Row

SCALES = {
    "within-session": "within sessions",
    "across-sessions": "from one session to the next",
    "history": "from one event to the next",
}
# What else gives an effect, by `explained_by`.
CAUSES = {
    "date": "trends",
    "community": "trends",  # in saved results only
    "hour": "the hour or weekday",
    "time-of-day": "the time of day",
    "tenure": "how long users have stayed",
    "experience": "how far users are into their history",
    "place": "the place in the sequence",
    "sorting": "one ranking of the items",
    "items": "a few items",
    "users": "a few users",
}


def predictors(result: Result, scale: str | None = None) -> list[Row]:
    """The rows of the predictors that could be tested, on one scale or on all."""
    return [row for row in predictor_rows(result.tables[TABLE]) if scale in (None, row["scale"])]


def oriented(row: Row) -> Row:
    """The row with its win rates above ½: a predictor that works by contrast is reversed."""
    if row["observed"] >= 0.5 or (row["verdict"] != "present" and not row["explained_by"]):
        return row
    shares = "observed", "baseline", "without_items", "without_users"
    flipped = {name: 1 - row[name] for name in shares if row[name] is not None}
    return row | flipped | {"low": 1 - row["high"], "high": 1 - row["low"]}


def in_ratings(row: Row) -> bool:
    return row["series"] in ("rating", "residual")


def pattern(row: Row) -> str:
    """What a predictor's effect means, with its direction, as a clause."""
    rises, name = row["observed"] > 0.5, noun(row["series"])
    if row["statistic"] == "transition":
        return "the same steps from item to item recur"
    if row["statistic"] == "kind":
        if rises:
            return "the kind of item chosen tells which kind comes next"
        return "users turn away from the kind of item that they just chose"
    if row["statistic"] == "anchoring":
        return f"a rating is {'higher' if rises else 'lower'} after a better item"
    if row["statistic"] == "label":
        return f"users tend to {'keep' if rises else 'change'} the {name}"
    return f"{name} tends to {'stay near' if rises else 'swing away from'} its last value"


def percent(share: float, beside: float = 0.5) -> str:
    """In whole points, unless that would hide its distance from the share that it stands beside."""
    return f"{share:.0%}" if abs(share - beside) >= 0.03 or share == 0.5 else f"{share:.1%}"
