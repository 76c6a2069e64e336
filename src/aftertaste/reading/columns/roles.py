"""Which column has which *role*, or part: user, item, rating, time or session.

Options come first. The other roles go by the usual names in `log.names` or, without a header, by
content: user and item are the first two columns, and a rating and a time are known by their values.
What is not beyond doubt is refused, never guessed.

Throughout, `chosen` maps each role that is settled to its column, and is filled in place. `wanted`
are the roles that no option has named or turned off, and a *free* column has no role yet.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

import polars as pl

from aftertaste.log.ids import as_text
from aftertaste.log.names import (
    PLACEHOLDER,
    ROLES,
    find,
    is_key,
    listed,
    may_identify_people,
    named_for,
    plain,
    rank,
    unit_in,
)
from aftertaste.reading.columns import dates
from aftertaste.reading.columns.choices import IsChoice, choice_tests, meaning_of
from aftertaste.reading.columns.clock import looks_like_times
from aftertaste.reading.columns.orders import likely_order, on_every_row, on_first_rows, stated_once
from aftertaste.reading.columns.values import mostly_match, share_numeric, tidy, try_numbers
from aftertaste.reading.options import ReadOptions
from aftertaste.runtime.errors import InputError

_RATING_SCALE = 10  # the largest size of a rating that is known by its values
_ASIN, _REVIEWER = r"^(B[0-9A-Z]{9}|\d{9}[\dX])$", r"^A[0-9A-Z]{7,27}$"
_MAYBE_COUNTERS = ("order", "position", "day")
_CALENDAR = ("year", "month", "day", "hour", "minute", "second")
_GLANCE = 200  # the first rows, by which a column is judged
_FULL = 0.75  # an id's filled cells, as a share of its fullest rival's
NAME_THE_COLUMNS = (
    "Name the columns by position with --user, --item, --rating and --time; "
    "give --rating none or --time none for one that the log lacks."
)
_NO_USER = " If each row lists the items of a basket, give --layout baskets."
_OTHER_LAYOUTS = (
    " If a line is a user and then items, give --layout lists; if it is only items, --layout "
    "baskets; if it is a user's ratings of all items, --layout matrix."
)


@dataclass(frozen=True)
class Roles:
    columns: dict[str, str]  # part played -> column
    unused: tuple[str, ...] = ()  # columns that would play a part that was turned off
    # The columns of a time that is spread over several: year to second, or a date with either a
    # time of day or an offset within the session.
    time_parts: dict[str, str] = field(default_factory=dict)
    guests: tuple[str, ...] = ()  # ids, the empty one too, under which all guests are logged
    choice_tests: tuple[IsChoice, ...] = ()
    per_order: tuple[str, ...] = ()  # the columns that only one row of each session fills
    guessed_rating: bool = False  # chosen by its first values, which the rest must bear out

    @property
    def time_columns(self) -> list[str]:
        return list(self.time_parts.values()) or [self.columns["time"]]


def settle_roles(
    sample: pl.DataFrame, named: bool, options: ReadOptions, tested: Sequence[str] = ()
) -> Roles:
    """`tested` are the columns of `--where`, as it names them."""
    if sample.width < 2:
        raise InputError(
            "It has only one column, and a log needs two: user and item. If there are more, "
            "give --delimiter." + _NO_USER
        )
    chosen, off = _given(sample.columns, options)
    wanted = [role for role in ROLES if role not in chosen and role not in off]
    if named:
        _choose_by_name(sample, chosen, wanted)
    else:
        _choose_by_content(sample, chosen, wanted)
    for role, column in chosen.items():
        if sample[column].dtype.is_nested():
            raise InputError(f"Column {column!r} holds lists or records. Choose another --{role}.")
    rest = [name for name in _free(sample, chosen) if named or "time" in off]
    unused = [name for name in rest if any(_could_play(sample[name], role) for role in off)]
    time_parts = _time_parts(sample, chosen)
    per_order = () if "session" in off else _per_order(sample, chosen, time_parts, tested)
    if per_order:
        sample = sample.with_columns(on_every_row(sample, chosen["session"], per_order))
    return Roles(
        columns={role: chosen[role] for role in ROLES if role in chosen},
        unused=tuple(unused),
        time_parts=time_parts,
        guests=_guests(sample, chosen),
        choice_tests=choice_tests(sample, _free(sample, chosen), rated="rating" in chosen),
        per_order=per_order,
        guessed_rating=not named and "rating" in wanted and "rating" in chosen,
    )


def fuller_user(sample: pl.DataFrame, columns: dict[str, str]) -> str | None:
    """A column that may name the user in the many rows where the user's own column is empty."""
    names = filter(may_identify_people, _free(sample, columns))
    filled = {name: tidy(sample[name]).count() for name in names}
    best = max(filled, key=filled.__getitem__, default=None)
    return best if best and tidy(sample[columns["user"]]).count() < _FULL * filled[best] else None


def looks_like_ratings(values: pl.Series) -> bool:
    """Numbers on a short scale that do not die away from 1, as play counts do."""
    numbers = try_numbers(values).drop_nulls()
    if numbers.is_empty() or not (numbers.abs() <= _RATING_SCALE).all():
        return False
    scale, counts = numbers.alias("value").value_counts().sort("value")
    falling = len(counts) > 2 and counts.head(3).is_sorted(descending=True)
    mostly_ones = scale[0] == 1 and counts[0] >= max(0.4 * len(numbers), 10)
    if not (falling and mostly_ones):
        return True
    # Ratings that are mostly 1 still have many at the top of a usual scale. Counts do not.
    return scale[-1] in (5, 10) and counts[-1] >= max(0.75 * counts[-2], 0.03 * len(numbers))


def _given(names: list[str], options: ReadOptions) -> tuple[dict[str, str], list[str]]:
    """The columns that options name, by role, and the roles that they turn off."""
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
            raise InputError(f"--{role} {given!r} is not one of its columns: {listed(names)}.")
        # Where nobody logs in, the session is the user.
        if twins := [x for x in chosen if chosen[x] == column and (x, role) != ("user", "session")]:
            raise InputError(f"--{twins[0]} and --{role} both name {column!r}. Change one.")
        chosen[role] = column
    return chosen, off


def _free(sample: pl.DataFrame, chosen: dict[str, str]) -> list[str]:
    usable = (name for name, dtype in sample.schema.items() if not dtype.is_nested())
    return [name for name in usable if name not in chosen.values()]


def _choose_by_name(sample: pl.DataFrame, chosen: dict[str, str], wanted: list[str]) -> None:
    for role in wanted:
        if best := _best_named(sample, _free(sample, chosen), role):
            chosen[role] = best
    calendar = _calendar(sample)
    if "time" in wanted and "time" not in chosen and calendar:
        chosen["time"] = calendar["day"]
    if "user" not in chosen and "session" in chosen and _is_anonymous(sample, chosen):
        chosen["user"] = chosen["session"] if "session" not in wanted else chosen.pop("session")
    if absent := [role for role in ("user", "item") if role not in chosen]:
        cures = " and ".join(f"--{role}" for role in absent)
        raise InputError(
            f"None of its columns ({listed(sample.columns)}) has a usual name for the "
            f"{' or the '.join(absent)}. Name the right one with {cures}."
            + _NO_USER
            * (absent == ["user"] and not _free(sample, chosen))
        )
    if "time" in wanted and "time" not in chosen:
        for name in _free(sample, chosen):
            if _could_play(sample[name], "time"):
                raise InputError(
                    f"Column {name!r} may say when each event happened. If so, give "
                    f"--time {name!r}; if not, --time none."
                )


def _best_named(sample: pl.DataFrame, names: list[str], role: str) -> str | None:
    ranks = named_for(names, role)
    if role in ("user", "item") and len(ranks) > 1:
        # An account's id is empty for all who did not log in, where a device's is not.
        filled = {name: tidy(sample[name]).count() for name in ranks}
        ranks = {x: each for x, each in ranks.items() if filled[x] >= _FULL * max(filled.values())}
    best = [name for name in ranks if ranks[name] == min(ranks.values())]
    if len(best) > 1:
        raise InputError(f"Each of {listed(best)} may be the {role}. Choose with --{role}.")
    return best[0] if best else None


def _is_anonymous(sample: pl.DataFrame, chosen: dict[str, str]) -> bool:
    """Whether no other column could be the user: one that varies, but never within a session."""
    sessions = sample[chosen["session"]]
    for values in (sample[name] for name in _free(sample, chosen)):
        pairs = pl.DataFrame([sessions, values]).unique()
        stated = pairs.filter(tidy(pairs[values.name]).is_not_null())  # perhaps on one row only
        for each in pairs, stated:
            one_each = len(each) == each[sessions.name].n_unique() == sessions.n_unique()
            if one_each and each[values.name].n_unique() > 1:
                return False
    return True


def _could_play(values: pl.Series, role: str) -> bool:
    if rank(values.name, role) is not None:
        return True
    if role != "time" or is_key(values.name):
        return False
    name, values = plain(values.name), values.drop_nulls().head(_GLANCE)
    if share_numeric(values) > 0.9:
        return name in _MAYBE_COUNTERS or looks_like_times(values)
    dated = name.endswith(("date", "time", "stamp")) and mostly_match(values, r"(19|20)\d\d")
    return dated or looks_like_times(values)


def _calendar(sample: pl.DataFrame) -> dict[str, str]:
    """Columns for the year, month and day, and perhaps the hour, minute and second."""
    found = {}
    for part in _CALENDAR:
        names = [x for x in sample.columns if re.fullmatch(f"(date|time|event)?{part}", plain(x))]
        if len(names) != 1 or sample[names[0]].dtype.is_nested():
            break
        found[part] = names[0]
    return found if "day" in found else {}


def _time_parts(sample: pl.DataFrame, chosen: dict[str, str]) -> dict[str, str]:
    if (time := chosen.get("time")) is None:
        return {}
    if time in (calendar := _calendar(sample)).values():
        return calendar
    free = _free(sample, chosen)
    if dates.is_time_of_day(sample[time].head(_GLANCE)):
        days = [name for name in free if looks_like_times(sample[name].head(_GLANCE))]
        return {"date": days[0], "time of day": time} if len(days) == 1 else {}
    offsets = [name for name in free if offset_unit(name) and share_numeric(sample[name]) == 1]
    if len(offsets) == 1 and "session" in chosen and dates.are_whole_days(sample[time]):
        return {"date": time, "offset": offsets[0]}
    return {}


def offset_unit(name: str) -> str | None:
    """The unit of a column that counts from the start of a session, as Diginetica's does."""
    if plain(name) == "timeframe":
        return "ms"
    counts = re.match("(session|time)?(offset|elapsed|frame)", plain(name))
    return unit if counts and (unit := unit_in(name)) != "counter" else None


def _guests(sample: pl.DataFrame, chosen: dict[str, str]) -> tuple[str, ...]:
    """Placeholders that have several sessions, and no fewer than any real user."""
    if chosen.get("session") in (None, chosen["user"]):
        return ()
    users = as_text(sample[chosen["user"]]).str.strip_chars().fill_null("").alias("user")
    visits = pl.DataFrame([users, as_text(sample[chosen["session"]]).alias("session")])
    counts = visits.drop_nulls().unique()["user"].value_counts()
    user, sessions = pl.col("user"), pl.col("count")
    named = (user == "") | user.str.contains(PLACEHOLDER)
    most = sessions.filter(~named & (user != "0")).max().fill_null(1)
    # Numbering often starts at 0, so that id must stand out.
    guests = (named & (sessions >= most)) | ((user == "0") & (sessions > 5 * most))
    return tuple(counts.filter(guests, sessions > 1)["user"].sort())


def _per_order(
    sample: pl.DataFrame, chosen: dict[str, str], time_parts: dict[str, str], tested: Sequence[str]
) -> tuple[str, ...]:
    """`Roles.per_order`. Without a session, an export of orders is refused: see `orders`."""
    named = [chosen["user"], chosen.get("time"), *time_parts.values()]
    user_and_time = [name for name in dict.fromkeys(named) if name is not None]
    others = [name for name in _free(sample, chosen) if name not in user_and_time]
    if (session := chosen.get("session")) is not None:
        tested = [name for name in others if name in {find(x, sample.columns) for x in tested}]
        stated = stated_once(sample, session, [x for x in user_and_time if x != session], others)
        return stated or on_first_rows(sample, session, tested)
    if found := likely_order(sample, user_and_time, others):
        order, column = found
        raise InputError(
            f"Only the first row of each {order!r} has a value in {column!r}, as in an export of "
            f"orders. To give it to all rows of the order, give --session {order!r}. To take each "
            "row by itself, give --session none."
        )
    return ()


def _choose_by_content(sample: pl.DataFrame, chosen: dict[str, str], wanted: list[str]) -> None:
    """Without a header: two ids, then a rating and a time that are each plain to see."""
    free = [name for name in _free(sample, chosen) if tidy(sample[name]).count()]
    if labels := [name for name in free if meaning_of(name) == "label"]:  # from impressions
        free = [name for name in free if name not in labels]
        wanted = [role for role in wanted if role != "rating"]
    may_be_lists = sample.width > 4 or not any(share_numeric(sample[name]) for name in free)
    unclear = InputError(
        f"It has no header, and the parts of its {sample.width} columns are not clear (the first "
        f"row is {listed([str(cell) for cell in sample.row(0)])}). {NAME_THE_COLUMNS}"
        + _OTHER_LAYOUTS
        * (may_be_lists and "item" in wanted)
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
