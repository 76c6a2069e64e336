"""Every `>>>` example in the source runs, in an empty folder, with `at`, `np` and `pl` imported."""

import doctest
from importlib import import_module
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import aftertaste as at

pytestmark = pytest.mark.usefixtures("few_copies")

SOURCE = Path(at.__file__).parent
EXAMPLES = [
    example
    for path in sorted(SOURCE.rglob("*.py"))
    if ">>>" in path.read_text(encoding="utf-8")
    for name in [".".join(path.relative_to(SOURCE.parent).with_suffix("").parts)]
    for example in doctest.DocTestFinder().find(
        import_module(name.removesuffix(".__init__")), extraglobs={"at": at, "np": np, "pl": pl}
    )
    if example.examples
]


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda example: example.name)
def test_the_example_runs(example, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)
    report = []
    assert not runner.run(example, out=report.append).failed, "".join(report)
