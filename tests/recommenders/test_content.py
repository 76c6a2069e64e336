from dataclasses import replace

import numpy as np
import polars as pl
import pytest

import aftertaste as at
from aftertaste.reading.item_columns import with_item_columns
from aftertaste.recommenders.operators import content as module
from aftertaste.recommenders.operators.content import ItemContent


def described(**attributes):
    """A log in which item i has i + 1 users."""
    n = len(next(iter(attributes.values())))
    item, user = np.tril_indices(n)
    events = pl.DataFrame({"user": user, "item": item})
    return at.read(events, attributes=pl.DataFrame({"item": range(n), **attributes}))


def cosines(**attributes):
    log = described(**attributes)
    order = log.item_numbers(range(log.n_items))
    return ItemContent.of(log).cosines(order)[:, order]


def test_words_pairs_and_labels_are_weighed_by_their_rarity():
    found = cosines(title=["Red tea cup", "red TEA pot", "tea red", None])
    common, pair, own = np.log(5 / 3), np.log(5 / 2), np.log(5)
    length = 2 * common**2 + pair**2 + own**2
    assert found[0] == pytest.approx([1, 1 - own**2 / length, (2 * common**2 / length) ** 0.5, 0])
    assert not found[3].any()


@pytest.mark.parametrize(
    "values",
    [
        ["有机绿茶礼盒", "有机绿茶袋泡", "不锈钢水壶", "玻璃水壶"],
        ["ชาเขียวร้อน", "ชาเขียวเย็น", "กาแฟดำ", "กาแฟนม"],
        ["Зелёный чай", "чай ЗЕЛЁНЫЙ", "Кофе", "Кофе молотый"],
        [["a", "b"], ["b", "c"], ["d"], ["d", "e"]],
        ["$1.50", "$1.50", "$30", "$30"],
        [[9.0, 1.0], [9.0, 1.1], [9.0, -1.0], [9.1, -1.0]],
        ["[9.0, 1.0]", "[9.0, 1.1]", "[9.0, -1.0]", "[9.1, -1.0]"],
    ],
)
def test_any_kind_of_value_tells_which_items_are_alike(values):
    found = cosines(about=values)
    assert (found - 2 * np.eye(4)).argmax(axis=1).tolist() == [1, 0, 3, 2]
    assert found.diagonal() == pytest.approx(1)


def test_near_prices_are_more_alike_than_far_ones():
    found = cosines(price=np.arange(40) * 1.5)[20]
    assert 1 > found[21] > found[23] > found[26] > found[35] == 0


def test_ids_and_outcomes_are_left_out():
    random, n = np.random.default_rng(0), 60
    log = described(
        asin=[f"B00{each:05}" for each in range(n)],
        barcode=random.integers(10**12, 10**13, n),
        salesRank=random.integers(1, 9, n),
        average_rating=random.random(n),
        x7=np.arange(n) + random.normal(0, 5, n),
        shop=["ours"] * n,
        age_rating=["PG", "R"] * (n // 2),
        maker_id=random.integers(1, 9, n),
        weight=random.random(n),
        title=[f"thing {each}" for each in range(n)],
    )
    left_out = ItemContent.of(log).left_out
    assert list(left_out) == ["asin", "barcode", "salesRank", "average_rating", "x7", "shop"]
    for names in list(left_out), []:
        assert ItemContent.of(replace(log, item_attributes=log.item_attributes[names])) is None


def test_the_nearest_are_those_of_a_full_sort(monkeypatch):
    monkeypatch.setattr(module, "_BLOCK_CELLS", 100)
    words = np.random.default_rng(0).choice(list("abcdefghijklmnop"), (30, 2))
    content = ItemContent.of(described(title=[" ".join(each) for each in words]))
    items = np.arange(30, dtype=np.int32)[::-1]
    others, found = content.nearest(items, 7)
    for row, item in enumerate(items):
        full = content.cosines(np.array([item]))[0]
        best = sorted((-x, other) for other, x in enumerate(full) if x > 0 and other != item)[:7]
        best += [(0, -1)] * (7 - len(best))
        assert list(zip(-found[row], others[row], strict=True)) == best


def test_columns_that_describe_the_item_become_attributes():
    random = np.random.default_rng(0)
    item, user = random.integers(0, 20, (2, 600))
    events = pl.DataFrame(
        {
            "user": user,
            "item": item,
            "Bezeichnung": ["damaged", *(f"Ware {each} " for each in item[1:])],
            "price": item + (random.random(600) < 0.2) * 0.5,
            "country": np.where(user == 0, "FR", "UK"),
            "quantity": random.integers(1, 3, 600),
        }
    )
    log = with_item_columns(at.read(events))
    assert log.item_attributes.rows() == [(f"Ware {each}", each) for each in log.items_of()]
    assert at.train(events, "popularity").recommend(1).columns[-2:] == ["Bezeichnung", "price"]


def test_vectors_pass_through_a_saved_model_and_the_analyses(tmp_path):
    log = described(vector=np.random.default_rng(0).random((12, 3)), kind=["a", "b"] * 6)
    model = at.load_model(at.train(log, "popularity").save(tmp_path / "shop.model"))
    assert model.recommend(1).columns[-2:] == ["because_share", "kind"]
    assert at.describe(log).summary.height
