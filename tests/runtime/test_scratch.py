import signal
import subprocess
import sys
import tempfile

import pytest

import aftertaste as at
from aftertaste.runtime.scratch import remove_abandoned

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")

OWNER = """
import pathlib, signal, sys, tempfile
from aftertaste.runtime.scratch import scratch_folder
signal.signal(signal.SIGHUP, signal.SIG_DFL)
tempfile.tempdir = sys.argv[1]
with scratch_folder(pathlib.Path(sys.argv[1]), pathlib.Path.is_dir) as scratch:
    (scratch.path / "events").touch()
    print(flush=True)
    sys.stdin.read()
"""


@pytest.fixture
def owner(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", OWNER, tmp_path], **pipes) as process:
        process.stdout.readline()
        yield process


def test_the_folder_is_private_and_goes_with_a_closed_terminal(owner, tmp_path):
    (folder,) = tmp_path.iterdir()
    assert folder.stat().st_mode & 0o777 == 0o700
    owner.send_signal(signal.SIGHUP)
    owner.wait()
    assert not folder.exists()


def test_a_later_run_removes_a_killed_runs_folder_but_not_a_live_ones(owner, tmp_path):
    (folder,) = tmp_path.iterdir()
    remove_abandoned()
    owner.kill()
    owner.wait()
    assert (folder / "events").exists()
    at.describe({"user": [1], "item": [2]})
    assert not folder.exists()
