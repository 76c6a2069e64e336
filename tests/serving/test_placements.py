"""Substitutes, complements and audiences, and the rules that `recommend` takes."""

import json
from datetime import datetime, timedelta
from functools import cache
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import aftertaste as at
from aftertaste.serving import lists
from tests.naive.recommenders import capped

KINDS, START = 12, datetime(2024, 1, 1)
ITEMS = pl.DataFrame(
    [
        (f"{part}{kind}-{brand}", f"{part}{kind}", f"brand{brand}" if brand else None, kind + 0.5)
        for part in ("razor", "blade")
        for kind in range(KINDS)
        for brand in range(3)
    ],
    ["item", "kind", "brand", "price"],
    orient="row",
)


@cache
def events():
    """User u buys razors and blades of kinds u and u + 1, of any brand, and nearly always milk."""
    random, rows = np.random.default_rng(0), []
    for user in range(96):
        for day in random.choice(60, 6, replace=False):
            kind, brands = (user + random.integers(2)) % KINDS, random.integers(3, size=2)
            basket = [f"razor{kind}-{brands[0]}", f"blade{kind}-{brands[1]}"]
            basket += ["milk"] * (random.random() < 0.9)
            rows += [(user, x, START + timedelta(int(day)), f"{user}-{day}") for x in basket]
    return pl.DataFrame(rows, ["user", "item", "time", "session"], orient="row")


@cache
def trained(method="hybrid", described=True, priced=True):
    log = at.read(events(), attributes=ITEMS if priced else ITEMS.drop("price"))
    return at.train(log if described else events(), method, repeats=True)


def by(table, key, listed):
    return dict(table.group_by(key).agg(listed).rows())


@pytest.mark.parametrize(
    ("method", "anonymous"), [("popularity", False), ("item-cf", True), ("auto", True)]
)
def test_substitutes_and_complements_are_told_apart(method, anonymous, tmp_path):
    model = at.load_model(
        trained(method, priced=False).save(tmp_path / "shop.model", anonymous=anonymous)
    )
    razors = [f"razor{kind}-0" for kind in range(KINDS)]
    similar, together = model.similar(razors, 2), model.together(razors, 3)
    assert (
        similar.columns == together.columns == ["item", "rank", "other", "score", "kind", "brand"]
    )
    for kind, razor in enumerate(razors):
        assert set(by(similar, "item", "other")[razor]) == {f"razor{kind}-{x}" for x in (1, 2)}
        assert together.filter(item=razor)["kind"][0] == f"blade{kind}"
    assert "milk" not in together["other"]
    assert model.together(k=3).filter(item=razors[4]).equals(model.together(razors[4], 3))


def test_complements_are_counted_as_their_formula_says():
    baskets = list(by(events(), "session", "item").values())
    weights = np.array([len(each) ** -0.25 for each in baskets])
    sizes = np.array([len(each) for each in baskets])
    weights *= sizes.sum() / (weights @ sizes)
    found = trained(described=False).together("razor3-1", 99)
    assert len(found) >= 3
    for item, other, score in found.select("item", "other", "score").rows():
        first, second = (np.array([x in each for each in baskets]) for x in (item, other))
        observed = weights @ (first & second)
        expected = weights @ (first * (sizes - 1)) * (weights @ second) / sizes.sum()
        literal = observed / (weights @ first) * (1 - expected / observed) ** 4
        assert score == pytest.approx(literal, rel=1e-3, abs=1e-9)


def test_without_attributes_similar_items_have_the_same_users():
    others = trained(described=False).similar("razor5-0", 5)["other"]
    assert others.str.contains(r"[456]-").all()


def test_an_item_that_never_sold_is_placed_by_its_attributes():
    new = pl.DataFrame({"item": ["fresh"], "kind": ["razor7"]})
    model = trained(priced=False).update(events().head(1), attributes=new)
    assert model.similar("fresh", 3)["kind"].to_list() == ["razor7"] * 3
    assert model.together("fresh", 3)["kind"].to_list() == ["blade7"] * 3
    assert set(model.audience("fresh", 5)["user"] % KINDS) <= {6, 7}


def test_an_audience_is_buyers_and_then_those_who_buy_the_like():
    model, buyers = trained(), set(events().filter(item="razor5-0")["user"])
    everyone, prospects = (model.audience("razor5-0", 96, repeats=x) for x in (True, False))
    assert everyone.columns == ["item", "rank", "user", "score"]
    assert set(everyone["user"][:5]) <= buyers
    assert prospects["user"].to_list() == [x for x in everyone["user"] if x not in buyers]
    assert set(prospects["user"][:2] % KINDS) <= {4, 5}


def test_an_audience_lacks_those_who_disliked_the_item():
    rated = pl.DataFrame({"user": [1, 1, 2, 3], "item": [7, 8, 8, 7], "rating": [1, 5, 5, 5]})
    assert at.train(rated, "popularity", min_rating=3).audience(7)["user"].to_list() == [2]


@pytest.mark.parametrize("method", ["auto", "hybrid", "buy-again"])
def test_rules_only_strike_items_from_the_whole_list(method, monkeypatch):
    monkeypatch.setattr(lists, "_MOST_PLACES", 100)
    monkeypatch.setattr(lists, "_POOLED_CANDIDATES", 50)
    model, random, users = trained(method, priced=False), np.random.default_rng(0), list(range(12))
    ids = [*ITEMS["item"], "milk"]
    kind, brand = ({"milk": None, **dict(ITEMS["item", x].rows())} for x in ("kind", "brand"))
    whole = by(model.recommend(99, users=users, candidates=ids), "user", "item")
    own = by(events(), "user", "item")
    shelves = {x: random.choice(ids, 20, replace=False).tolist() for x in users}
    rules = {
        "repeats": (False, lambda user, item: item not in own[user]),
        "where": ("brand!=brand1", lambda user, item: brand[item] != "brand1"),
        "candidates": (shelves, lambda user, item: item in shelves[user]),
    }
    for names in (["repeats"], ["where"], ["candidates"], [], list(rules)):
        for caps in ({}, {"brand": 2, "kind": 1}):
            given = {name: rules[name][0] for name in names}
            found = by(model.recommend(7, users=users, at_most=caps, **given), "user", "item")
            for user in users:
                kept = [x for x in whole[user] if all(rules[y][1](user, x) for y in names)]
                assert found[user] == capped(kept, [(brand, 2), (kind, 1)] if caps else [])[:7]


def test_the_rules_hold_beside_an_item_too():
    model = trained()
    whole = model.similar("razor5-0", 99).filter(pl.col("price") > 5, pl.col("other") != "blade5-0")
    found = model.similar("razor5-0", 3, where="price>5", exclude="blade5-0", at_most={"kind": 1})
    assert found["other"].equals(
        whole.unique("kind", keep="first", maintain_order=True)["other"][:3]
    )


@pytest.mark.filterwarnings("ignore:.*that the model lacks")
def test_every_candidate_comes_back():
    model, shelves = trained(), {3: ["new", "blade9-1", "razor3-0", "newer"], 500: ["newer"]}
    found = model.recommend(candidates=shelves)
    assert found.select("user", "rank", "item", "source", "kind").rows() == [
        (3, 1, "razor3-0", "model", "razor3"), (3, 2, "blade9-1", "model", "blade9"),
        (3, 3, "new", "unknown", None), (3, 4, "newer", "unknown", None),
        (500, 1, "newer", "unknown", None),
    ]  # fmt: skip
    assert found["score"].null_count() == found["reason"].null_count() == 3
    table = pl.DataFrame(
        [(x, y) for x in shelves for y in shelves[x]], ["user", "item"], orient="row"
    )
    assert model.recommend(candidates=table).equals(found)

    def listed(k=10, **rules):
        return model.recommend(k, users=3, candidates=shelves[3], **rules)["item"].to_list()[2:]

    assert listed() == ["new", "newer"] and listed(3) == ["new"] and listed(where="price>0") == []
    assert listed(3, exclude={3: ["new", "milk"]}) == listed(exclude=["new", "milk"]) == ["newer"]
    assert model.recommend(candidates={3: ["new"]})["item"].to_list() == ["new"]
    assert model.recommend(users=4, candidates=shelves).is_empty()


def test_a_new_item_takes_its_title_from_its_events():
    titled = events().with_columns(title="A " + pl.col("item"))
    new = titled.head(1).with_columns(item=pl.lit("fresh"), title=pl.lit("A milk shake"))
    assert at.train(titled, "popularity").update(new).similar("fresh", 1)["title"][0] == "A milk"


@pytest.mark.parametrize(
    ("call", "options", "message"),
    [
        ("recommend", {"at_most": {"colour": 1}}, "'colour', an attribute that the model lacks"),
        ("recommend", {"at_most": {"brand": 0}}, "1 or more"),
        ("recommend", {"at_most": 2}, "attributes and numbers"),
        ("recommend", {"where": "price"}, "one of = !="),
        ("recommend", {"where": {"colour": "red"}}, "Its items have 'kind'"),
        ("recommend", {"repeats": "no"}, "True or False"),
        ("similar", {"items": "tea"}, "knows none of `items`"),
        ("together", {"exclude": {1: ["milk"]}}, "cannot name users"),
        ("audience", {"k": 0}, "`k`"),
    ],
)
def test_a_bad_request_is_refused(call, options, message):
    with pytest.raises(at.InputError, match=message):
        getattr(trained(), call)(**options)


def test_released_models_serve_as_far_as_their_counts_allow():
    for path in Path(__file__).with_name("version-1").glob("*.model"):
        model = at.load_model(path)
        if path.stem in ("ease-anonymous", "buy-again-anonymous"):
            with pytest.raises(at.Unsupported, match="no counts of pairs"):
                model.together()
        else:
            assert len(model.similar(k=1)) and len(model.together(k=1))
        if model.anonymous:
            with pytest.raises(at.Unsupported, match="no audience"):
                model.audience()
        if path.stem == "auto-anonymous" and not model.settings["repeats"]:
            with pytest.raises(at.InputError, match="trained without repeats"):
                model.recommend(histories=[1001], repeats=True)


def test_the_command_line_gives_what_python_does(shell, tmp_path):
    model, rules = trained(), {"where": "price<9", "at_most": {"kind": 1}}
    model.save(tmp_path / "shop.model")
    (tmp_path / "pages.csv").write_text("item\nrazor1-0\nblade2-1\n")
    pages, flags = ["razor1-0", "blade2-1"], "--where price<9 --at-most kind=1"
    for command, expected in {
        f"similar shop.model --for pages.csv {flags}": model.similar(pages, **rules),
        "together shop.model --for razor1-0 --for blade2-1 -k 2": model.together(pages, 2),
        "audience shop.model --for razor1-0 --no-repeats": model.audience(pages[0], repeats=False),
        f"recommend shop.model --for 3 --no-repeats {flags}": model.recommend(
            users=3, repeats=False, explain=False, **rules
        ),
    }.items():
        status, out, err = shell(f"aftertaste {command} --json")
        assert status == 0, err
        assert pl.DataFrame(json.loads(out)["summary"]).drop("score").equals(expected.drop("score"))
