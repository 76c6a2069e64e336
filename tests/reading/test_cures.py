"""Each option that a refusal offers, taken from its message, leads to the right reading."""

import re
import shlex

import polars as pl
import pytest
from xlsxwriter import Workbook

import aftertaste as at

OFFER = re.compile(
    r"(?<!\S)--[a-z-]+"
    r"(?: (?:'[^']*'|(?:\d+|none|events|lists|baskets|matrix|latin-1)(?![\w-])))?"
)
BASKETS = """green tea,oat cakes,plum jam
oat cakes,rye loaf
green tea
rye loaf,plum jam,green tea,figs
"""
NUMBERS = "1 2 3\n2 4\n1 3 4 5\n"
WIDE = "1,19,4,7,3\n2,25,8,1,6\n"
SHOWN = (
    "1\tu1\t2024-03-01 10:00:00\tn1 n2\tn3-1 n4-0\n"
    "2\tu2\t2024-03-01 11:00:00\tn2 n4 n1\tn3-0 n5-1 n6-0\n"
    "3\tu1\t2024-03-02 09:00:00\tn1 n2\tn5-0 n6-1\n"
)
ACTIONS = """domain_userid,user_id,app_id,product_id,derived_tstamp,ecommerce_action_type
a,,web,p1,2024-03-01 10:00:00,list_view
a,,web,p2,2024-03-02 10:00:00,add_to_cart
a,,web,p2,2024-03-03 10:00:00,remove_from_cart
b,,web,p1,2024-03-04 10:00:00,transaction
b,,web,p1,2024-03-05 10:00:00,refund
"""
ORDERS = "Name,customer,date,sku\n#1,a,2024-03-01,x\n#1,,,y\n#2,b,2024-03-02,x\n#2,,,z\n"
ROUNDED = "user;isbn;rating\n1;044100X;5\n1;3,1415E+11;4\n2;044100X;3\n2;2,7E+11;4\n3;055200X;5\n"
CELLS = "user,item\na,n1 n2 n3\nb,n2 n4 n5\n"
MATRIX = "user,a,b,c,d\nu0,,3,,0\nu1,5,4,1,\n"
ZEROS = "user,item,rating\n" + "".join(
    f"{rating},{n},{rating}\n"
    for rating, count in enumerate([40, 10, 20, 60, 90, 70])
    for n in range(count)
)
PLAYS = "".join(f"{n % 2},{n % 3},{n % 5 + 1}\n" for n in range(10_000)) + "0,0,70\n"


def timed(*times, name="time"):
    return f"user,item,{name}\n" + "".join(f"a,{n},{time}\n" for n, time in enumerate(times))


# The file, the options given, words that name the cause, the cure, and events / users / items.
# A cure is found in the message. What follows a `=` is a value that only the user can know.
CASES = [
    (BASKETS, {}, "header or an event", "--layout lists", (10, 4, 5)),
    (BASKETS, {"header": False}, "malformed", "--layout lists", (10, 4, 5)),
    ("ann,tea\nbob,jam\n", {}, "header or an event", "--no-header", (2, 2, 2)),
    ("who,what\nbob,jam\n", {"user": 1, "item": 2}, "header or an event", "--header", (1, 1, 1)),
    (NUMBERS, {"layout": "lists"}, "open with a user", "--layout baskets", (9, 3, 5)),
    (NUMBERS, {"layout": "lists"}, "open with a user", "--layout lists --user 1", (6, 2, 4)),
    (WIDE, {}, "not clear", "--layout lists", (8, 2, 8)),
    (WIDE, {}, "not clear", "--layout baskets", (10, 2, 9)),
    (WIDE, {}, "not clear", "--layout matrix", (10, 2, 5)),
    (WIDE, {}, "not clear", "--user=1 --item=2 --rating=3 --time none", (2, 2, 2)),
    ("tea,jam,,\njam,figs,rye,tea\ntea,,,\n", {}, "not clear", "--layout lists", (7, 3, 4)),
    ('{"items": [1, 2]}\n{"items": [2]}', {}, "one column", "--layout baskets", (3, 2, 2)),
    ('{"items": [1, 2], "time": 5}', {}, "for the user", "--layout baskets", (2, 1, 2)),
    (MATRIX, {}, "matrix", "--layout matrix", (4, 2, 3)),
    (CELLS, {}, "list of items", "--item 'item' --layout lists", (6, 2, 5)),
    (CELLS, {}, "list of items", "--layout events", (2, 2, 2)),
    (SHOWN, {"user": 2, "item": 5, "time": 3}, "list of", "--item 5 --layout lists", (3, 2, 3)),
    ('{"user": 1, "x": [2, 3]}', {"layout": "lists"}, "column of lists", "--item=x", (2, 1, 2)),
    ('{"user": 1, "p": {"x": 2}}', {}, "'p.x'", "--item=p.x", (1, 1, 1)),
    ("user~item\n1~2\n3~4\n", {"header": True}, "one column", "--delimiter=~", (2, 2, 2)),
    ("tea\njam\ntea\n", {"header": False}, "one column", "--layout baskets", (3, 3, 2)),
    ("user,item\nZo\xeb,1\n".encode("latin-1"), {}, "UTF-8", "--encoding latin-1", (1, 1, 1)),
    ("who,what\n1,2\n", {}, "usual name", "--user=who --item=what", (1, 1, 1)),
    ("user,book_id,film_id\n1,2,3\n1,2,4\n", {}, "may be the item", "--item=film_id", (2, 1, 2)),
    (ACTIONS, {}, "'user_id' is empty", "--user 'domain_userid'", (3, 2, 2)),
    ("user,item,what\n1,,2\n", {}, "'item' is empty", "--item=what", (1, 1, 1)),
    ("user,item,qty\n1,2,-1\n", {}, "a return", "--where 'qty!='", (1, 1, 1)),
    ("user,item,clicked\n1,2,0\n", {}, "not chosen", "--where 'clicked!='", (1, 1, 1)),
    ("user,item,event\n1,2,refund\n", {}, "a refund", "--where 'event=refund'", (1, 1, 1)),
    (ORDERS, {}, "export of orders", "--session 'Name'", (4, 2, 3)),
    (ORDERS, {}, "export of orders", "--session none", (2, 2, 1)),
    (ROUNDED, {}, "rounded", "--where 'isbn!=(rounded)'", (3, 3, 2)),
    (ZEROS, {}, "are 0", "--unrated 0", (290, 6, 90)),
    (ZEROS, {}, "are 0", "--unrated none", (290, 6, 90)),
    (PLAYS, {}, "may be a count", "--rating none", (10_001, 2, 3)),
    (timed("good", "bad", name="rating"), {}, "not a number", "--rating none", (2, 1, 2)),
    (timed("2024-03-01", name="shipped"), {}, "may say when", "--time 'shipped'", (1, 1, 1)),
    (timed("2024-03-01", name="shipped"), {}, "may say when", "--time none", (1, 1, 1)),
    (timed("01/02/2024"), {}, "comes first", "--time-format '%d/%m/%Y'", (1, 1, 1)),
    (timed("01/02/2024"), {}, "comes first", "--time-format '%m/%d/%Y'", (1, 1, 1)),
    (timed("2024_03_01"), {}, "known form", "--time-format=%Y_%m_%d", (1, 1, 1)),
    (timed("soon"), {}, "known form", "--time none", (1, 1, 1)),
    (timed(45_000, 45_001), {}, "or a counter", "--time-unit=spreadsheet", (2, 1, 2)),
    (timed(1_700_000_000_000, 1_700_000_000), {}, "coarser", "--time-unit=ms", (2, 1, 2)),
    (timed(1, 2, name="n"), {"since": 2}, "needs times", "--time=n", (1, 1, 1)),
    (timed(1, 2, name="n"), {"time_unit": "s"}, "need a column", "--time=n", (2, 1, 2)),
]  # fmt: skip


def followed(cure, message):
    """The options of `read` for a cure, each part of which the message must offer."""
    offers = OFFER.findall(message)
    options = {}
    for part in re.split(r" (?=--)", cure):
        flag, _, own = part.partition("=") if re.match(r"\S+=", part) else (part, "", "")
        offer = next(x for x in offers if x == flag or (own and x.split()[0] == flag))
        name, *value = shlex.split(offer.removeprefix("--"))
        value = own or (value[0] if value else name != "no-header")
        options[name.removeprefix("no-").replace("-", "_")] = value
    return options


def counts_after_cure(source, given, cause, cure):
    with pytest.raises(at.InputError) as refusal:
        at.read(source, **given)
    assert cause in refusal.value.message
    log = at.read(source, **given | followed(cure, refusal.value.message))
    return len(log), log.n_users, log.n_items


@pytest.mark.parametrize(
    ("content", "given", "cause", "cure", "counts"), CASES, ids=[case[3] for case in CASES]
)
def test_a_cure_gives_the_right_log(tmp_path, content, given, cause, cure, counts):
    path = tmp_path / "log.txt"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    assert counts_after_cure(path, given, cause, cure) == counts


def workbook(path, **sheets):
    with Workbook(path) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(rows):
                sheet.write_row(number, 0, row)
    return path


def test_the_cures_of_a_workbook(tmp_path):
    rows = [["user", "item"], [1, 2], [2**53 + 2, 3], [4, 2]]
    path = workbook(tmp_path / "log.xlsx", may=rows, june=rows[:2])
    assert counts_after_cure(path, {}, "several sheets", "--sheet=june") == (1, 1, 1)
    cure = "--where 'user!=(rounded)'"
    assert counts_after_cure(path, {"sheet": "may"}, "15 digits", cure) == (2, 2, 1)


def test_rounded_rows_are_counted_whole_and_in_parts(read, tmp_path):
    where = "isbn!=(rounded)"
    assert read(ROUNDED, where=where).origin.left_out == {"--where isbn": 2}
    pl.read_csv(ROUNDED.encode(), separator=";").write_parquet(path := tmp_path / "log.parquet")
    result = at.describe(at.scan(path, in_parts=True, where=where))
    assert result.log["left_out"] == {"--where isbn": 2}


def test_a_fuller_column_is_offered_for_a_user_that_is_often_empty(read):
    content = ACTIONS.replace("b,,web", "b,7,web")
    options = followed("--user 'domain_userid'", " ".join(read(content).origin.notes))
    assert (len(read(content)), len(read(content, **options))) == (1, 3)


def test_a_table_of_attributes_is_offered_no_option_of_the_log(tmp_path):
    events, path = {"user": [1], "thing": ["tea"]}, tmp_path / "things.csv"
    path.write_text("what,colour\ntea,green\n")
    with pytest.raises(at.InputError, match="header that calls its ids 'thing'") as refusal:
        at.read(events, item="thing", attributes=path)
    assert not OFFER.findall(refusal.value.message)
    path.write_text("thing,colour\ntea,green\n")
    assert at.read(events, item="thing", attributes=path).column("colour").to_list() == ["green"]
