"""Sentences claim only what was tested."""

import polars as pl
import pytest

from aftertaste.reporting.findings import reproduce
from aftertaste.results.result import Result
from tests.released import contents, variant


@pytest.mark.parametrize(
    ("windows", "causes"), [(1, "activity and popularity"), (2, "activity, popularity and trends")]
)
def test_pairs_are_beyond_trends_only_with_several_time_windows(windows, causes):
    result = variant(contents("pairs"), settings={"windows": windows})
    assert f"more often than {causes} explain" in result.answers["answer"].item()


def test_a_claim_that_cannot_be_tested_neither_holds_nor_fails():
    claims = pl.DataFrame(
        {"log": "shop", "claim": list("ABCD"), "holds": [True, None, False, True]}
    )
    (finding,) = reproduce.findings(Result("reproduce", claims))
    assert finding.answer == "2 of the 3 that this log can test do. These do not: C."
