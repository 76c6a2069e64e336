from dataclasses import replace

import numpy as np
import polars as pl
import pytest

import aftertaste as at
from aftertaste.inference.decision import decided
from aftertaste.nulls import registry as nulls
from aftertaste.papers.memory import registry as sequence
from aftertaste.papers.memory.blocks import SequenceStatistic
from aftertaste.papers.memory.decision import decide_memory
from aftertaste.papers.network import registry as network
from aftertaste.papers.network.decision import decide_structure
from aftertaste.reporting.analyses import charts, findings
from aftertaste.reporting.methods import paragraph
from aftertaste.reporting.page import render_page
from aftertaste.results.decision import Decision
from tests.logs import make_log


@pytest.fixture(scope="module")
def log():
    """Each user keeps to odd or to even items, and takes them in rising order."""
    random = np.random.default_rng(0)
    items = [2 * np.sort(random.choice(40, 20, replace=False)) + user % 2 for user in range(30)]
    return make_log(
        np.repeat(range(30), 20), np.ravel(items), random.integers(1, 6, 600), range(600)
    )


def same_parity(log):
    return np.mean(log.item % 2 == log.user % 2)


def rising(log):
    return np.mean(np.diff(log.item) > 0)


def test_a_function_is_compared_with_each_of_its_nulls(log):
    def both(log):
        return {"parity": same_parity(log), "falling": 1 - rising(log)}

    result = at.null_test(log, both, ["user", at.Rewire(), ["rewired", "user"]], replicates=19)
    rows = {(row["statistic"], row["null"]): row for row in result.summary.to_dicts()}
    assert rows["parity", "user"]["verdict"] == "negligible"
    assert rows["falling", "user"]["observed"] == pytest.approx(29 / 599)
    assert rows["falling", "user"]["null_mean"] == pytest.approx(0.5, abs=0.02)
    for null in ("rewired", "rewired + user"):
        row = rows["parity", null]
        draws = result.tables["draws"].filter(statistic="parity", null=null)["value"]
        assert (row["observed"], row["p_value"], row["verdict"]) == (1, 0.05, "present")
        assert (len(draws), row["effect"]) == (19, pytest.approx(1 - draws.mean()))
        assert 0.45 < draws.mean() < 0.55
    answers = result.answers["answer"].to_list()
    assert answers[0].startswith("No. Parity is as in shuffled histories")
    assert answers[1].startswith("Yes. Falling is lower than in shuffled histories")
    assert answers[2].startswith("Yes. Parity is higher than in rewired logs")
    text = paragraph(result).text
    assert "parity and falling with 19 draws of the rewired null, which keeps each user's" in text
    assert len(at.plot(result).axes) == 6


def test_a_true_null_is_seldom_rejected(log):
    shuffled = (at.shuffle(log, seed=seed) for seed in range(60))
    results = [at.null_test(each, rising, "user", replicates=9, alpha=0.2) for each in shuffled]
    assert 4 <= sum(each.summary["verdict"].item() == "present" for each in results) <= 21


def test_a_band_makes_a_small_effect_negligible(log):
    def verdict(**options):
        return at.null_test(log, same_parity, replicates=5, **options).summary["verdict"].item()

    assert (verdict(band=0.8), verdict(band=0.8, relative=True)) == ("negligible", "present")


def test_threads_change_nothing_and_the_seed_does():
    log = at.planted(users=300, events=21_000)
    one, two, other = (
        at.null_test(log, lambda each: rising(each), "user", replicates=4, **options).tables[
            "draws"
        ]
        for options in ({"jobs": 1}, {"jobs": 2}, {"seed": 1})
    )
    assert one.equals(two) and not one.equals(other)
    assert one["value"].n_unique() == 4


def test_what_is_undefined_is_undecided_and_can_be_shown(log, tmp_path):
    def odd(each):
        return {"<b>$x$": None, "endless": np.inf} | ({"lost": 1} if each is log else {})

    result = at.load(at.null_test(log, odd, replicates=3).save(tmp_path / "odd.aftertaste"))
    assert result.summary["verdict"].to_list() == ["undecided"] * 3
    assert "undefined" in repr(result) and "<b>$" not in render_page(result)
    assert "NaN" not in result.to_json()


@pytest.mark.parametrize("statistic", [lambda log: "3", lambda log: log.item, lambda log: {}, 3])
def test_what_gives_no_numbers_is_refused(log, statistic):
    with pytest.raises(at.InputError, match="statistic"):
        at.null_test(log, statistic)


def test_a_null_that_the_log_cannot_have_is_refused(log):
    with pytest.raises(at.Unsupported, match="no times"):
        at.null_test(replace(log, time=None, order="file"), rising, "windowed")


class Rising(SequenceStatistic):
    name, noun, headline = "rising", "the share of rising steps", True
    question, higher = "Do users go up the catalogue?", "Users climb more"
    definition = "A step rises if its item has a higher number."

    def nulls(self, offered):
        return offered[:1]

    def prepare(self, data, null):
        return lambda each: {"": [np.sum(np.diff(data.histories.item[each.order]) > 0), len(data)]}


class Parity(at.Statistic):
    name, noun, headline = "parity", "the share of matching parities", True
    question, higher = "Do users keep to their side?", "Users keep to one side more"
    definition = "A link matches if its two numbers are both odd or both even."

    def prepare(self, data, null):
        return lambda each: {"": [same_parity(each.log), 1]}


class Rotated(at.Null):
    name, noun, keeps, destroys = "rotated", "rotated logs", "the row of items", "whose they are"

    def draw(self, log, random):
        return replace(log, item=np.roll(log.item, random.integers(len(log))))


@pytest.mark.parametrize(
    ("analysis", "decide", "registry", "statistic"),
    [
        (at.memory, decide_memory, sequence, Rising()),
        (at.structure, decide_structure, network, Parity()),
    ],
)
def test_a_listed_statistic_appears_everywhere(log, analysis, decide, registry, statistic):
    plain = at.shuffle(at.rewire(log), seed=3)
    registry.STATISTICS.append(statistic)
    try:
        result = analysis(log, replicates=39)
    finally:
        registry.STATISTICS.pop()
    assert "present" in result.summary.filter(statistic=statistic.name)["verdict"]
    assert statistic.name in result.tables["draws"]["statistic"]
    finding = next(each for each in findings(result) if statistic.question in each.question)
    assert finding.answer.startswith(f"Yes. {statistic.higher} than in ")
    assert finding.chart in [chart.name for chart in charts(result)]
    assert statistic.definition in paragraph(result).text

    # It turns the headline of a log in which the other tests find nothing.
    quiet = analysis(plain, replicates=5)
    assert quiet.answers["verdict"][0] != "present"
    both = {n: pl.concat([quiet.tables[n], result.tables[n]]) for n in ("statistics", "draws")}
    rows = pl.concat([quiet.summary, result.summary.filter(statistic=statistic.name)])
    turned = decided(replace(quiet, summary=rows, tables=quiet.tables | both), decide)
    assert turned.decisions[turned.answers["question"][0]].about[0] == statistic.name
    assert turned.answers["verdict"][0] == "present"
    assert statistic.higher in turned.answers["answer"][0]

    # A headline that the analysis's own test has found stays as it is.
    own = {turned.answers["question"][0]: Decision("present", "predicts")}
    assert decided(replace(turned, decisions=own), decide).decisions.items() >= own.items()


@pytest.mark.parametrize(
    ("analysis", "listing", "options"),
    [(at.memory, nulls.ORDER_NULLS, {"series": "rating"}), (at.structure, nulls.TASTE_NULLS, {})],
)
def test_a_listed_null_appears_everywhere(log, analysis, listing, options):
    listing.append(Rotated())
    try:
        result = analysis(log, replicates=3, **options)
        assert at.null_test(log, rising, "rotated", replicates=3).summary["null"][0] == "rotated"
    finally:
        listing.pop()
    assert result.summary.filter(null="rotated")["null_mean"].is_not_null().any()
    page = render_page(result)
    assert "against the rotated null" in page and "rotated logs" in page
    assert "rotated null, which keeps the row of items; it destroys whose they are" in page


def test_a_mistaken_call_names_the_keyword_to_change(log):
    with pytest.raises(at.InputError, match=r"^`null` must be one of"):
        at.null_test(log, len, null=[["user", "rewire"]])
    with pytest.raises(TypeError, match=r"'user'.*at\.read"):
        at.null_test(log, len, user="customer")
