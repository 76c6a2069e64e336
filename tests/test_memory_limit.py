import pytest
from polars.testing import assert_frame_equal

import aftertaste as at
from aftertaste.evaluation.advice.analysis import advice_bytes
from aftertaste.reading.scanning import opened
from aftertaste.recommenders.diffusion.routes import largest_operator
from aftertaste.runtime.options import hold_memory, require_memory, running


@pytest.fixture(scope="module")
def log():
    return at.planted(users=150, items=300, events=4000, taste=0.5, memory=0.3)


@pytest.mark.parametrize(
    ("analysis", "limit", "job"),
    [(at.report, "10MB", "A report on"), (at.advise, "10MB", "Advice on"),
     (at.memory, "3MB", "The test of order"), (at.structure, "1MB", "The test of taste")],
)  # fmt: skip
def test_a_refusal_comes_before_any_null_is_drawn(log, analysis, limit, job, monkeypatch):
    monkeypatch.delattr("aftertaste.inference.loop.map_tasks")
    with pytest.raises(at.InputError, match=f"{job} .*needs about"):
        analysis(log, memory_limit=limit)


@pytest.mark.parametrize("analysis", [at.advise, at.dependence])
def test_a_low_limit_gives_the_same_numbers(log, analysis):
    low = analysis(log, memory_limit=int(advice_bytes(len(log), log.n_items)) + 1)
    ample = analysis(log, jobs=1)
    assert_frame_equal(low.summary, ample.summary, check_exact=True)
    for name, table in ample.tables.items():
        assert_frame_equal(low.tables[name], table, check_exact=True)


@pytest.mark.parametrize("analysis", [at.evaluate, at.attribute, at.dependence, at.train])
def test_the_log_and_its_copies_count_against_the_limit(log, analysis):
    with pytest.raises(at.InputError, match="4,000 events needs about"):
        analysis(log, memory_limit=2 * log.nbytes)


def test_the_bound_on_an_operator_is_no_reason_to_refuse_a_retraining():
    log = at.planted(users=300, items=9000, events=12_000, popularity=0.3)
    limit = int(largest_operator(log.n_items, len(log)) / 2)
    low, ample = (at.attribute(log, replicates=1, memory_limit=x) for x in (limit, None))
    assert_frame_equal(low.summary, ample.summary, check_exact=True)


def test_held_memory_counts_in_later_estimates_until_its_run_ends():
    with running(memory_limit="10MB"):
        with running():
            hold_memory(6e6, "The log")
            with pytest.raises(at.InputError, match="More needs about 11 MB"):
                require_memory(5e6, "More")
        require_memory(5e6, "More")


def test_a_sample_shrinks_until_its_analysis_fits(log, tmp_path):
    with running(memory_limit="6MB"), opened(log.save(tmp_path / "log.parquet")) as parts:
        assert len(parts.sample(0).log) == len(log)
        sample = parts.sample(0, needs=advice_bytes).log
        hold_memory(3e6, "Earlier results")
        assert len(parts.sample(0, needs=advice_bytes).log) < 0.6 * len(sample)
    assert 3e6 < advice_bytes(len(sample), sample.n_items) <= 6e6
