"""The usual spellings of each part's column."""

import re
from collections.abc import Collection, Iterable, Sequence
from functools import lru_cache
from operator import itemgetter

ROLES = ("user", "item", "rating", "time", "session")

_EVENT_TYPE = (
    "(user)?(event|action|behaviou?r|activity)|interaction|.*(event|action|behaviou?r|activity)"
    "(type|name|kind)|(order|invoice|document|line|txn|trans)type|ecommerceaction"
)
# An id that stands for all guests, or for an unknown item.
PLACEHOLDER = (
    r"(?i)^[\W_]*(guests?|anon(ymous)?|unknown|undefined|null|nil|none|n/?a|nan|missing|default"
    r"|not[ _]?set|deleted|test|-1)[\W_]*(user|customer|item)?[\W_]*$|^[0-]{8,}$|^[\W_]+$|^\\N$"
)

_UNIT_SUFFIXES = {
    "s": "s|secs?|seconds",
    "ms": "ms|msecs?|millis|milliseconds",
    "us": "us|usecs?|micros|microseconds",
    "ns": "ns|nanos|nanoseconds",
    "counter": "counter",
}
_UNITS = "|".join(_UNIT_SUFFIXES.values())
_PEOPLE = (
    "user|customer|cust|reviewer|visitor|client|member|account|shopper|buyer|listener|reader"
    "|household|subscriber|viewer|player|student|learner|patron"
)
_THINGS = (
    "item|product|movie|film|book|artist|track|song|article|business|game|anime|video"
    "|recipe|venue|content|joke|news|sku"
)
_KEYS = "id|ids|idx|index|no|number|key|code|uuid"
_ACTIONS = "event|review|rating|order|purchase|invoice|transaction|click|view|play|visit"

# Patterns for a name without case or punctuation, the surest first.
_SPELLINGS = {
    "user": (
        "user|userid",
        f"({_PEOPLE})({_KEYS})|uid|userpseudoid",
        _PEOPLE,
        f"({_PEOPLE})name",
    ),
    "item": (
        "item|itemid",
        f"({_THINGS})({_KEYS})|iid|aid|asin|isbn|stockcode",
        f"app({_KEYS})",  # beside a product, it names the program that logged the event
        f"{_THINGS}|app|parentasin",
        f"({_THINGS}|app)(name|title)",
        f"({_THINGS}|app)desc(ription)?",
    ),
    "rating": (
        "rating",
        "ratings|stars?|overall|(star|user|book|review|overall)rating|ratingvalue",
        "(review)?score",
    ),
    "time": (
        f"time(stamp)?({_UNITS})?",
        f"(({_ACTIONS}|utc)?(ts|time|timestamp|datetime)|unix(review)?(time|timestamp)|epoch)"
        f"({_UNITS}|utc)?(?<!reviewtime)|unixreviewtime|(derived)?tstamp",
        "(created|rated|occurred|purchased|ordered|viewed|played)(at|on|utc)|reviewtime",
        f"({_ACTIONS})?date|tdat",
        "counter|step|seq|sequence",
    ),
    "session": (
        "session|sessionid",
        f"(session|basket|cart|visit)({_KEYS})?|usersession|gasessionid",
        f"(order|invoice)({_KEYS})|invoice",
    ),
}


def plain(name: str) -> str:
    """Without case, punctuation, RecBole's type, or the position that tells twins apart."""
    return re.sub(r"[\W_]", "", re.sub(r" \(\d+\)$", "", untyped(name)).casefold())


def untyped(name: str) -> str:
    return re.sub(r":(token|float)(_seq)?$", "", name)


def spellings(name: str) -> list[str]:
    """The plain name, and for a record's field such as `data.product.id` also its shorter ends."""
    parts = name[-100:].split(".")
    return [plain(".".join(parts[start:])) for start in range(len(parts))]


@lru_cache(maxsize=4096)
def rank(name: str, role: str) -> int | None:
    """How surely the name means the role, 0 being surest; None if it does not."""
    patterns, ends = _SPELLINGS[role], spellings(name)
    # `product.rating` and `user.created_at` describe the product and the user, not the event.
    owners = (re.fullmatch(f"({_PEOPLE}|{_THINGS})s?", plain(x)) for x in name.split(".")[:-1])
    if role in ("rating", "time") and any(owners):
        ends = ends[:1]
    for depth, spelling in enumerate(ends):
        for place, pattern in enumerate(patterns):
            if re.fullmatch(pattern, spelling):
                return place + len(patterns) * bool(depth)
    return None


def named_for(names: Iterable[str], role: str) -> dict[str, int]:
    """Those that may mean the role, each with its `rank`, and the surest first."""
    ranks = [(name, each) for name in names if (each := rank(name, role)) is not None]
    return dict(sorted(ranks, key=itemgetter(1)))


def is_event_type(name: str) -> bool:
    """Whether a column of this name tells views from purchases, and the like."""
    ends = spellings(name)
    return ends[0] in ("type", "kind") or any(re.fullmatch(_EVENT_TYPE, each) for each in ends)


def may_identify_people(name: str) -> bool:
    """Whether the name suggests a user's id, though it need not be a usual one."""
    who = f"{_PEOPLE}|anon(ymous)?|distinct|device|cookie|browser|person"
    return bool(re.search(f"({who})({_KEYS})?$|email$", plain(name)))


def singular(name: str) -> str:
    """What one value of a list is called: `item_id` for `item_ids`, `item` for `history`."""
    if plain(name) in ("history", "sequence", "seq", "basket"):
        return "item"
    return re.sub(r"(?i)(?<=..)(s|[\W_]?(list|seq|sequence|history))$", "", name)


def is_known(name: str) -> bool:
    return any(rank(name, role) is not None for role in ROLES)


def rivals(name: str, played: Collection[str]) -> bool:
    """Whether a column of this name would be taken for a part, beside those that are played."""
    ranks = {role: rank(name, role) for role in ROLES}
    return any(each == 0 or (each and role not in played) for role, each in ranks.items())


def is_key(name: str) -> bool:
    """Whether a column of this name holds labels, whatever they look like."""
    return bool(re.search(f"({_KEYS})$", plain(name)))


def is_price(name: str) -> bool:
    return bool(re.search("price|cost|msrp", plain(name)))


def words_of(name: str) -> list[str]:
    """`salesRank` and `sales_rank` both give "sales" and "rank"."""
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", untyped(name)).casefold())


def unit_in(name: str) -> str | None:
    """The unit that a name such as `time_ms` states."""
    for unit, suffixes in _UNIT_SUFFIXES.items():
        if re.search(f"([\\W_]|^time|timestamp)({suffixes})\\W?$", name.casefold()):
            return unit
    return None


def find(column: str | int, names: Sequence[str]) -> str | None:
    """The column with this name, else at this position, else with a name spelt nearly so.

    A record's field is also found by the end of its name.
    """
    if column in names:
        return str(column)
    if str(column).isdecimal():
        return names[int(column) - 1] if 1 <= int(column) <= len(names) else None
    alike = [name for name in names if plain(name) == plain(str(column))]
    alike = alike or [name for name in names if name.endswith(f".{column}")]
    return alike[0] if len(alike) == 1 else None


def titled(name: str) -> str:
    """Such as "column 'stars'", or "column 3" for one that has only a position."""
    return name if re.fullmatch(r"column \d+", name) else f"column {name!r}"


def listed(names: Sequence[str], most: int = 12) -> str:
    shown = ", ".join(repr(name[:40]) for name in names[:most])
    return shown + ", …" * (len(names) > most)
