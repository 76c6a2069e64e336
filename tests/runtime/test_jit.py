import os
import subprocess
import sys

import numba
import numpy as np
import pytest

from aftertaste.runtime.arrays import Int64s, Out
from aftertaste.runtime.jit import kernel

HELPER = "from aftertaste.runtime.jit import helper\n@helper\ndef bonus():\n    return {}\n"
KERNEL = """
from aftertaste.runtime.jit import kernel
from parts import bonus
@kernel
def add(value: int) -> int:
    return value + bonus()
print(add(1))
"""


def start(folder):
    environment = os.environ | {"PYTHONDONTWRITEBYTECODE": "1", "NUMBA_CACHE_DIR": str(folder)}
    command = [sys.executable, folder / "main.py"]
    return subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True)


def test_processes_share_an_empty_cache_and_see_edits_to_helpers(tmp_path):
    (tmp_path / "main.py").write_text(KERNEL)
    (tmp_path / "parts.py").write_text(HELPER.format(10))
    racing = [start(tmp_path) for _ in range(3)]
    assert [process.communicate()[0] for process in racing] == ["11\n"] * 3
    assert list(tmp_path.rglob("*.nbc"))
    (tmp_path / "parts.py").write_text(HELPER.format(20))
    assert start(tmp_path).communicate()[0] == "21\n"


def test_kernels_run_where_no_folder_is_writable(monkeypatch):
    def read_only(locator):
        raise PermissionError

    monkeypatch.setattr(numba.core.caching._CacheLocator, "ensure_cache_path", read_only)

    @kernel
    def first(values: Int64s) -> int:
        return values[0]

    assert first(np.array([7])) == 7


@pytest.fixture
def run_afresh(tmp_path, monkeypatch):
    """Compile or load a kernel, as a new process would, and say whether it was loaded."""
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))

    def run():
        @kernel
        def double(value: int) -> int:
            return 2 * value

        with numba.core.event.install_recorder("numba:compile") as compilations:
            assert double(21) == 42
        return "compiled" if compilations.buffer else "loaded"

    return run


@pytest.mark.parametrize("kept", [0, 0.5])
@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
def test_an_empty_or_truncated_cache_file_is_replaced(run_afresh, tmp_path, suffix, kept):
    run_afresh()
    [file] = tmp_path.rglob(f"*.{suffix}")
    os.truncate(file, int(kept * file.stat().st_size))
    assert [run_afresh(), run_afresh()] == ["compiled", "loaded"]


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
def test_a_cache_file_that_cannot_be_read_or_written_is_done_without(run_afresh, tmp_path, suffix):
    run_afresh()
    [file] = tmp_path.rglob(f"*.{suffix}")
    file.unlink()
    file.mkdir()  # unlike a file's permissions, this stops the superuser too
    assert [run_afresh(), run_afresh()] == ["compiled", "compiled"]


def test_a_kernel_widens_the_integers_that_it_reads_but_never_writes_to_a_copy():
    @kernel
    def square(values: Int64s, squares: Out[Int64s]) -> None:
        squares[0] = values[0] * values[0]

    narrow, squares = np.array([100_000], np.int32), np.zeros(1, np.int64)
    square(narrow, squares=squares)
    assert squares[0] == 10**10
    with pytest.raises(TypeError):
        square(narrow, narrow.copy())
