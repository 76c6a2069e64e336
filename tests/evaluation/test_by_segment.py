from dataclasses import replace

import numpy as np
import polars as pl
import pytest

import aftertaste as at
from aftertaste.reporting.analyses import findings
from benchmarks.mechanisms import MECHANISMS
from tests.evaluation.cases import Constant, Follower, counting

METRICS = ["ranking_score", "ndcg", "precision", "recall", "hit_rate"]


def labelled(log):
    till = np.random.default_rng(0).integers(3, size=len(log))
    columns = pl.DataFrame({"store": log.user % 3, "till": till})
    aisles = pl.DataFrame({"aisle": np.arange(log.n_items) % 3, "half": np.arange(log.n_items) % 2})
    return replace(log, columns=columns, item_attributes=aisles)


@pytest.fixture(scope="module")
def log():
    return labelled(at.planted(users=150, items=200, events=4500, taste=0.5, returns=0.3))


@pytest.mark.parametrize("repeats", [False, True])
@pytest.mark.parametrize(
    ("by", "target", "sparse"),
    [
        ("store", [], 0),
        ("till", [], 0),
        ("aisle", [], 0),
        ("aisle", ["half=1"], 0),
        ("aisle", ["half=1"], 1),
    ],
)
def test_a_segment_scores_as_it_does_when_it_is_the_only_target(log, by, target, sparse, repeats):
    methods = ["popularity", "buy-again", "hybrid", Follower]
    if sparse:  # where a diffusion lists only the items that it reaches
        log = labelled(at.planted(users=3000, items=30_000, events=9000, popularity=0.3))
        methods = ["hybrid"]
    late = log.time > np.quantile(log.time, 0.8)
    options = {"test": log.take(late), "repeats": repeats, "k": 3}
    together = at.evaluate(
        log.take(~late), methods, by=by, target=target or None, **options
    ).summary
    alone = at.evaluate(log.take(~late), methods, target=[*target, f"{by}=1"], **options).summary
    assert together.filter(segment="1")[METRICS].to_numpy() == pytest.approx(
        alone[METRICS].to_numpy()
    )


def test_one_training_serves_all_segments_and_leaves_the_whole_as_it_was(log):
    model, fits = counting(Constant)
    result = at.evaluate(log, [model, "hybrid"], by="aisle", k=[5, 10], split="random")
    assert len(fits) == 1
    whole = result.summary.filter(segment="all").drop("segment")
    assert whole.equals(at.evaluate(log, [model, "hybrid"], k=[5, 10], split="random").summary)
    assert "segment" in repr(result)


def test_a_segment_without_taste_is_found_and_placed():
    log = at.planted(users=900, items=300, events=27_000, taste=0.8)
    store = log.user % 3
    log = replace(log, item=np.where(store == 2, at.rewire(log).item, log.item))
    result = at.evaluate(
        replace(log, columns=pl.DataFrame({"store": store})), "item-cf", by="store", split="random"
    )
    gains = result.tables["segments"][:3]
    assert gains["verdict"].to_list().count("present") == 1
    assert gains["verdict"][2] == "present" and gains["difference"][2] < 0
    rows = result.tables["by_segment"].filter(method="item-cf")
    assert rows["gain"].to_list() == pytest.approx(gains["value"].to_list())
    assert result.answers.filter(question="segments")["verdict"].to_list() == ["present"]


def test_a_segment_of_a_few_users_has_no_figures(log):
    log = replace(log, columns=pl.DataFrame({"who": np.minimum(log.user, 3) // 3}))
    rows = at.evaluate(log, "hybrid", by="who", split="random").summary
    assert rows["ndcg"].is_null().to_list() == [False, False, True]


@pytest.mark.parametrize(
    ("name", "opening"), [("site-drift", "Yes"), ("favourite-genre", ("No", "Cannot tell"))]
)
def test_a_model_decays_where_the_catalogue_drifts_and_only_there(name, opening):
    log = MECHANISMS[name].log(events=20_000, seed=1)
    result = at.evaluate(log, "popularity", by="month", repeats=True, split="random")
    [finding] = [each for each in findings(result) if each.topic == "decay"]
    decay = result.tables["decay"]
    assert decay["change_high"][-1] < 0  # in one log only because users use up the hits
    assert finding.short.startswith(opening)
    if opening == "Yes":
        assert f"{1 - decay['value'][-1] / decay['value'][0]:.0%} by month" in finding.short
    assert at.plot(result, "decay").axes


def test_decay_is_the_share_of_later_items_in_lists_made_at_the_middle():
    log = MECHANISMS["site-drift"].log(events=8000, seed=1)
    decay = at.evaluate(log, "hybrid", by="month", split="random").tables["decay"]
    month = log.to_frame()["time"].dt.strftime("%Y-%m")
    train = log.take((month < decay["segment"][0]).to_numpy())
    for label, value in decay["segment", "value"].rows():
        test = log.take((month == label).to_numpy())
        users = at.evaluate(train, "hybrid", test=test).tables["by_user"].filter(method="hybrid")
        assert value == pytest.approx(np.average(users["recall"], weights=users["probe_links"]))


def test_a_split_in_time_needs_no_second_training_to_show_decay(log):
    model, fits = counting(Follower)
    result = at.evaluate(log, model, by="week", split="global-time", probe_share=0.4)
    assert len(fits) == 1 and len(result.tables["decay"]) > 2
    assert "decay" in at.evaluate(log, "hybrid", by="year", split="random").skipped
