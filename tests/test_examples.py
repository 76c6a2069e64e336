import runpy
from pathlib import Path

import pytest

import aftertaste as at

EXAMPLES = Path(__file__).parents[1] / "examples"


def test_als_is_attributed_in_under_15_lines(tmp_path, monkeypatch):
    pytest.importorskip("implicit")
    script = EXAMPLES / "attribute_als.py"
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sys.argv", [str(script)])
    summary = runpy.run_path(str(script))["result"].summary
    assert summary.filter(metric="ranking_score", rung="taste")["step_high"][0] < -0.05
    assert (tmp_path / "attribution.png").stat().st_size
    assert len(script.read_text().splitlines()) < 15


def test_the_web_example_lists_and_takes_a_new_model(tmp_path, monkeypatch):
    pytest.importorskip("flask")
    monkeypatch.chdir(tmp_path)
    model = at.train({"user": [1, 1, 2, 2, 3], "item": [7, 8, 7, 9, 9]}, "mass-diffusion")
    model.save("shop.model")
    web = runpy.run_path(str(EXAMPLES / "web.py"))
    client = web["app"].test_client()
    assert client.get("/lists?user=3").json == [7, 8]
    assert client.get("/lists?user=3&item=7").json == [8]
    assert client.get("/lists?item=9&item=8").json == [7]
    assert len(client.get("/lists").json) == 3
    model.update({"user": [3], "item": [7]}).save("shop.model")
    web["on_reload"](None)
    assert client.get("/lists?user=3").json == [8]
