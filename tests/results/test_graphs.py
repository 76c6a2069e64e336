from xml.etree import ElementTree

import polars as pl
import pytest

from aftertaste.results.graphs import write_graph

KEPT = [
    "東京\u3000駅",
    "می\u200cروم",
    "👩\u200d🍳",
    "soft\xadhyphen",
    "a\tb\r\nc",
    "<&\"'>\x85\ue000",
]


@pytest.mark.parametrize(
    ("name", "written"), [*zip(KEPT, KEPT, strict=True), ("bell\x07\uffff", r"bell\x07\uffff")]
)
def test_ids_stay_as_they_are_wherever_xml_can_hold_them(tmp_path, name, written):
    pairs = pl.DataFrame({"item": [name], "other": ["x"], "observed": [3]})
    write_graph(pairs, tmp_path / "pairs.graphml", directed=True)
    graph = ElementTree.parse(tmp_path / "pairs.graphml").find("{*}graph")
    node = graph.find("{*}node")
    assert node.get("id") == node.find("{*}data").text == written
    assert graph.find("{*}edge").get("source") == written
