"""Which column plays which part. What is not beyond doubt is refused, never guessed."""

from dataclasses import dataclass

import polars as pl

from aftertaste.log.names import ROLES, find, is_key, listed, plain, rank
from aftertaste.reading.columns import dates
from aftertaste.reading.columns.clock import looks_like_times
from aftertaste.reading.columns.values import mostly_match, share_numeric, tidy, try_numbers
from aftertaste.reading.options import ReadOptions
from aftertaste.runtime.errors import InputError

_RATING_SCALE = 10
_ASIN, _REVIEWER = r"^(B[0-9A-Z]{9}|\d{9}[\dX])$", r"^A[0-9A-Z]{7,27}$"
_MAYBE_COUNTERS = ("order", "position", "day")
NAME_THE_COLUMNS = (
    "Name the columns by position with --user, --item, --rating and --time; "
    "give --rating none or --time none for one that the log lacks."
)


@dataclass(frozen=True)
class Roles:
    columns: dict[str, str]  # part played -> column
    unused: tuple[str, ...] = ()  # columns that would play a part that was turned off
    day: str | None = None  # the column of dates, if the time is only a time of day
    guessed_rating: bool = False  # chosen by its first values, which the rest must bear out


def settle_roles(sample: pl.DataFrame, named: bool, options: ReadOptions) -> Roles:
    if sample.width < 2:
        raise InputError(
            "It has only one column, and a log needs two: user and item. If there are more, "
            "give --delimiter."
        )
    chosen, off = _given(sample.columns, options)
    wanted = [role for role in ROLES if role not in chosen and role not in off]
    if named:
        _by_name(sample, chosen, wanted)
    else:
        _by_content(sample, chosen, wanted)
    for role, column in chosen.items():
        if sample[column].dtype.is_nested():
            raise InputError(f"Column {column!r} holds lists or records. Choose another --{role}.")
    rest = [name for name in _free(sample, chosen) if named or "time" in off]
    unused = [name for name in rest if any(_could_play(sample[name], role) for role in off)]
    return Roles(
        columns={role: chosen[role] for role in ROLES if role in chosen},
        unused=tuple(unused),
        day=_day_column(sample, chosen),
        guessed_rating=not named and "rating" in wanted and "rating" in chosen,
    )


def looks_like_ratings(values: pl.Series) -> bool:
    """Numbers on a short scale that do not fall away from 1, as play counts do."""
    numbers = try_numbers(values).drop_nulls()
    if numbers.is_empty() or not (numbers.abs() <= _RATING_SCALE).all():
        return False
    counts = numbers.alias("value").value_counts().sort("value")
    falling = len(counts) > 2 and counts["count"].head(3).is_sorted(descending=True)
    mostly_ones = counts["value"][0] == 1 and counts["count"][0] >= max(0.4 * len(numbers), 10)
    return not (falling and mostly_ones)


def _given(names: list[str], options: ReadOptions) -> tuple[dict[str, str], list[str]]:
    chosen: dict[str, str] = {}
    off = []
    for role in ROLES:
        given = options.get(role)
        if given is None:
            continue
        if str(given).lower() == "none" and role not in ("user", "item"):
            off.append(role)
            continue
        column = find(given, names) if isinstance(given, str | int) else None
        if column is None:
            raise InputError(f"--{role} {given} is not one of its columns: {listed(names)}.")
        # Where nobody logs in, the session is the user.
        if twins := [x for x in chosen if chosen[x] == column and (x, role) != ("user", "session")]:
            raise InputError(f"--{twins[0]} and --{role} both name {column!r}. Change one.")
        chosen[role] = column
    return chosen, off


def _free(sample: pl.DataFrame, chosen: dict[str, str]) -> list[str]:
    usable = (name for name, dtype in sample.schema.items() if not dtype.is_nested())
    return [name for name in usable if name not in chosen.values()]


def _by_name(sample: pl.DataFrame, chosen: dict[str, str], wanted: list[str]) -> None:
    for role in wanted:
        ranks = {name: rank(name, role) for name in _free(sample, chosen)}
        surest = min((each for each in ranks.values() if each is not None), default=-1)
        best = [name for name in ranks if ranks[name] == surest]
        if len(best) > 1:
            raise InputError(f"Each of {listed(best)} may be the {role}. Choose with --{role}.")
        if best:
            chosen[role] = best[0]
    if absent := [role for role in ("user", "item") if role not in chosen]:
        cures = " and ".join(f"--{role}" for role in absent)
        raise InputError(
            f"None of its columns ({listed(sample.columns)}) has a usual name for the "
            f"{' or the '.join(absent)}. Name the right one with {cures}."
        )
    if "time" in wanted and "time" not in chosen:
        for name in _free(sample, chosen):
            if _could_play(sample[name], "time"):
                raise InputError(
                    f"Column {name!r} may say when each event happened. If so, give "
                    f"--time {name!r}; if not, --time none."
                )


def _could_play(values: pl.Series, role: str) -> bool:
    if rank(values.name, role) is not None:
        return True
    if role != "time" or is_key(values.name):
        return False
    counts = plain(values.name) in _MAYBE_COUNTERS and share_numeric(values) > 0.9
    return counts or looks_like_times(values)


def _day_column(sample: pl.DataFrame, chosen: dict[str, str]) -> str | None:
    if "time" not in chosen or not dates.is_time_of_day(sample[chosen["time"]]):
        return None
    days = [name for name in _free(sample, chosen) if looks_like_times(sample[name])]
    return days[0] if len(days) == 1 else None


def _by_content(sample: pl.DataFrame, chosen: dict[str, str], wanted: list[str]) -> None:
    """Without a header: two ids, then a rating and a time that are each plain to see."""
    free = [name for name in _free(sample, chosen) if tidy(sample[name]).count()]
    unclear = InputError(
        f"It has no header, and the parts of its {sample.width} columns are not clear (the first "
        f"row is {listed([str(cell) for cell in sample.row(0)])}). {NAME_THE_COLUMNS}"
    )
    ids = [role for role in ("user", "item") if role in wanted]
    wide = len(free) + len(chosen) > 4
    if ids and (wide or len(free) < len(ids)):
        raise unclear
    if len(ids) == 2 and _is_item_first(sample[free[0]], sample[free[1]]):
        ids.reverse()
    chosen.update(zip(ids, free, strict=False))
    free = free[len(ids) :]
    for role, fits in ("time", looks_like_times), ("rating", _is_rating):
        fitting = [name for name in free if role in wanted and fits(sample[name])]
        if len(fitting) > 1 or (fitting and wide):
            raise unclear
        if fitting:
            chosen[role] = free.pop(free.index(fitting[0]))
    unfilled = [role for role in ("rating", "time") if role in wanted and role not in chosen]
    if unfilled == ["time"] and _counts_up(sample, chosen["user"], free):
        chosen["time"] = free.pop()
    # A column that nothing accounts for may be an unfilled part, or an id out of its place.
    turned_off = sum(role not in wanted and role not in chosen for role in ("rating", "time"))
    doubtful = [name for name in free if ids or (unfilled and share_numeric(sample[name]) > 0.9)]
    if len(doubtful) > turned_off:
        raise unclear
    if any(_is_no_id(sample[chosen[role]], "time" in chosen) for role in ids):
        raise unclear


def _is_item_first(first: pl.Series, second: pl.Series) -> bool:
    """Amazon's reviews of 2018 have the item before the user, and both have ids of a set form."""
    return mostly_match(first, _ASIN) and mostly_match(second, _REVIEWER)


def _is_rating(values: pl.Series) -> bool:
    return share_numeric(values) > 0.9 and looks_like_ratings(values)


def _counts_up(sample: pl.DataFrame, user: str, free: list[str]) -> bool:
    """Whether the fourth column is the one left, and rises along every user's rows."""
    if not free or free != sample.columns[3:4] or share_numeric(sample[free[0]]) < 1:
        return False
    steps = pl.DataFrame({"user": sample[user], "step": try_numbers(sample[free[0]])})
    return bool(steps.select((pl.col("step").diff().over("user") > 0).all()).item())


def _is_no_id(values: pl.Series, has_time: bool) -> bool:
    """Whether a column in an id's place holds fractions or times."""
    numbers = try_numbers(values)
    fractions = share_numeric(values) > 0.9 and (numbers != numbers.floor()).any()
    return (
        fractions or dates.looks_like_dates(values) or (not has_time and looks_like_times(values))
    )
