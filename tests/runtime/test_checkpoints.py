import importlib
import os
import subprocess
import sys
import threading
from functools import partial

import numpy as np
import polars as pl
import pytest

import aftertaste as at
from aftertaste.runtime import checkpoints, fingerprints
from aftertaste.runtime.errors import InputError
from aftertaste.runtime.fingerprints import fingerprint
from aftertaste.runtime.options import running
from aftertaste.runtime.tasks import map_tasks


def scaled(shared, spec):
    print("task", spec)
    return {"values": shared * spec}


@pytest.fixture
def run(tmp_path, capsys):
    def results_and_computed(shared=(1, 2), specs=range(4), task=scaled, **options):
        with running(checkpoint=tmp_path / "kept", jobs=1, **options):
            results = map_tasks(task, np.array(shared), specs, label="Scaling")
            values = [result["values"].tolist() for result in results]
        printed, results_and_computed.account = capsys.readouterr()
        return values, [int(spec) for spec in printed.split()[1::2]]

    return results_and_computed


@pytest.fixture(autouse=True)
def these_tasks_stand_for_the_packages_own(monkeypatch):
    monkeypatch.setattr(fingerprints, "_SELF_CONTAINED", {*fingerprints._SELF_CONTAINED, "tests"})


def test_only_unfinished_tasks_run_again_whatever_the_memory(run):
    run(specs=[0, 2], memory_limit="64GB")
    assert run(memory_limit="2GB") == ([[0, 0], [1, 2], [2, 4], [3, 6]], [1, 3])
    assert run.account.endswith("kept: reused 2 of 4 tasks (Scaling 2 of 4).\n")


def test_other_data_or_code_reuse_nothing(run, monkeypatch):
    run()
    assert run(shared=(1, 3))[1] == [0, 1, 2, 3]
    monkeypatch.setattr(checkpoints, "package_digest", lambda package: "a later release")
    assert run()[1] == [0, 1, 2, 3]


@pytest.mark.parametrize(
    "damage", [lambda data: data[:100], lambda data: b"", lambda data: data.replace(b"<i8", b"<f8")]
)
def test_a_damaged_entry_is_computed_again(run, tmp_path, damage):
    expected, _ = run()
    entry = min(tmp_path.glob("kept/*"))
    entry.write_bytes(damage(entry.read_bytes()))
    results, computed = run()
    assert (results, len(computed)) == (expected, 1)


def test_a_full_disk_is_named_and_leaves_nothing_behind(run, tmp_path, monkeypatch):
    def fill(path, **arrays):
        path.write_bytes(b"PK")
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(np, "savez", fill)
    with pytest.raises(InputError, match="No space left on device"):
        run()
    assert not list(tmp_path.glob("kept/*"))


def test_fingerprints_tell_values_apart():
    values = [
        np.zeros(4, np.int32), np.zeros(4, np.float32), np.zeros((2, 2), np.int32), 1, 1.0, "1",
        pl.Series(["a", "b"]), pl.Series(["b", "a"]), pl.Series(["a", "b"], dtype=pl.Categorical),
        pl.Series(["c", "d"], dtype=pl.Categorical), pl.DataFrame(), np.uint64(1), np.zeros(0),
    ]  # fmt: skip
    assert len({fingerprint(value) for value in values} - {None}) == len(values)


def test_a_log_and_a_set_have_the_same_fingerprint_in_another_process():
    code = (
        "import aftertaste as at; from aftertaste.runtime.fingerprints import fingerprint;"
        "print(fingerprint((at.planted(users=20, items=50, events=200), {*'abcdefg'})).digest)"
    )
    seeded = ({**os.environ, "PYTHONHASHSEED": seed} for seed in "12")
    prints = {subprocess.check_output([sys.executable, "-c", code], env=e).strip() for e in seeded}
    assert [len(each) for each in prints] == [64]


def notebook(body, **names):
    """A task as a notebook's cell defines it, whose class has no file."""
    cell = f"""
import numpy as np, polars as pl, threading
LOCK = threading.Lock()
class Model:
    @staticmethod
    def weight(spec):
        with LOCK:
            return {body}
def task(shared, spec):
    print("task", spec)
    return {{"values": np.array(Model.weight(spec))}}"""
    names["__name__"] = "__main__"
    exec(cell, names)
    return names["task"]


def test_a_notebooks_code_resumes_after_one_task_is_checked(run):
    run(task=notebook("spec * SCALE", SCALE=2))
    assert run(task=notebook("spec * SCALE", SCALE=2)) == ([0, 2, 4, 6], [0])
    assert "reused 3 of 4" in run.account


# Each edit leaves the first task's result as it was, so the check on that task cannot see it.
def test_an_edited_cell_or_global_gives_new_numbers(run):
    run(task=notebook("spec * SCALE", SCALE=2))
    assert run(task=notebook("spec * SCALE", SCALE=3))[0] == [0, 3, 6, 9]
    assert run(task=notebook("spec * spec * SCALE", SCALE=3))[0] == [0, 3, 12, 27]


def test_an_edited_file_gives_new_numbers(run, tmp_path):
    task = notebook("spec * int(FILE.read_text())", FILE=(file := tmp_path / "weight.txt"))
    file.write_text("2")
    run(task=task)
    file.write_text("2")
    assert run(task=task)[1] == [0]
    file.write_text("3")
    assert run(task=task)[0] == [0, 3, 6, 9]
    assert "has changed" in run.account


def test_a_file_that_the_model_writes_itself_is_no_edit(run, tmp_path):
    task = notebook("FILE.write_text(str(spec)) * int(FILE.read_text())", FILE=tmp_path / "scratch")
    run(task=task)
    assert run(task=task) == ([0, 1, 2, 3], [0])


def test_an_edited_module_that_is_imported_late_gives_new_numbers(run, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    task = notebook("spec * __import__('late_weights').WEIGHT")
    for weight in (2, 30):
        (tmp_path / "late_weights.py").write_text(f"WEIGHT = {weight}")
        importlib.import_module("late_weights")
        assert run(task=task)[0] == [0, weight, 2 * weight, 3 * weight]
        del sys.modules["late_weights"]


def test_what_is_read_unseen_is_caught_by_the_checked_task(run, monkeypatch):
    task = notebook("spec + int(__import__('os').environ['MY_WEIGHT'])")
    for weight in (2, 3):
        monkeypatch.setenv("MY_WEIGHT", str(weight))
        assert run(task=task) == ([weight + spec for spec in range(4)], [0, 1, 2, 3])
    assert "fixed seed" in run.account
    assert run(task=task) == ([3, 4, 5, 6], [0])


def test_what_cannot_be_pickled_is_computed_and_said(run):
    task = partial(lambda lock, shared, spec: scaled(shared, spec), threading.Lock())
    assert run(task=task) == run(task=task) == run()
    run(task=task)
    assert "Scaling was not kept" in run.account


def test_attribution_follows_a_file_that_the_model_reads(tmp_path, capsys):
    class Model:
        def fit(self, log):
            self.scores = pl.read_csv(file)["sign"].item() * log.links.item_degrees

        def score(self, users):
            return np.tile(self.scores, (len(users), 1))

    Model.__module__ = "__main__"
    log, file = at.planted(users=60, items=80, events=1500), tmp_path / "sign.csv"

    def summary(sign, **options):
        file.write_text(f"sign\n{sign}\n")
        return at.attribute(log, Model, replicates=2, **options).summary

    first = summary(1, checkpoint=tmp_path)
    assert summary(1, checkpoint=tmp_path).equals(first)
    assert "Retraining" in capsys.readouterr().err
    edited = summary(-1, checkpoint=tmp_path)
    assert edited.equals(summary(-1)) and not edited.equals(first)
