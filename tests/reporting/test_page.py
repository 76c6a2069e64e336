import json
import re
import shutil
import subprocess
from dataclasses import replace
from html import escape

import polars as pl
import pytest
from matplotlib.figure import Figure

import aftertaste as at
from aftertaste.reporting.analyses import charts, named_charts
from aftertaste.reporting.plotting import panel, styled
from tests.released import opened, saved_files

pytestmark = pytest.mark.usefixtures("few_copies")

HOSTILE = '<img src=x onerror="document.title=1"><b id=injected>$\\bad{$ [red]x[/blue]'
CHROMIUM = shutil.which("chromium") or shutil.which("google-chrome")


@pytest.fixture(scope="module")
def log():
    planted = at.planted(users=150, items=200, events=7000, taste=0.5, memory=0.4, returns=0.2)
    events = planted.to_frame().with_columns(
        user="secret-" + pl.col("user") + HOSTILE, item=pl.col("item") + HOSTILE
    )
    items = events.select("item").unique().sort("item")
    attributes = items.with_columns(pl.int_range(pl.len()).alias(HOSTILE), title=pl.col("item"))
    log = at.read(events, attributes=attributes)
    return replace(log, origin=replace(log.origin, name=HOSTILE))


@pytest.fixture(scope="module")
def report(log):
    return at.report(log, series=["rating", "quality", HOSTILE])


@pytest.fixture(scope="module")
def page(report, tmp_path_factory):
    return report.save(tmp_path_factory.mktemp("page") / "report.html")


def test_the_first_screen_is_one_chart_and_few_plain_words(report, page):
    screen = page.read_text(encoding="utf-8").partition("<header>")[2].partition("</section>")[0]
    text = re.sub("<.*?>", " ", screen.partition("</header>")[2])
    assert screen.count("<img") == 1
    assert len(text.split()) < 135  # which leaves room for the title
    assert not re.search("--|NDCG|ranking score|interval|null", text)
    assert text.split()[0] == "Build"
    assert " ".join(text.split()[:8]) in " ".join(repr(report).split())


def test_programs_get_the_headlines(report):
    answers = {row["question"]: row for row in json.loads(report.to_json())["answers"]}
    assert [answers[name]["verdict"] for name in ("build", "taste", "order")] == ["present"] * 3
    assert answers["build"]["advice"].startswith("at.train(log, 'auto(signals=")
    assert "repeats" in report.parts
    assert sum(part.settings.get("alpha", 0) for part in report.parts.values()) <= 0.05 + 1e-9


def test_the_page_is_small_self_contained_and_names_no_user(page):
    html = page.read_text(encoding="utf-8")
    assert page.stat().st_size < 3e6
    links = {x for x in re.findall(r' (?:src|href)="(.*?)"', html) if not x.startswith("data:")}
    assert {"#build", "#taste", "#order", "#caution"} <= links
    assert links <= {f"#{anchor}" for anchor in re.findall(r' id="(.*?)"', html)}
    assert "secret-" not in html
    assert HOSTILE not in html


def test_a_page_takes_a_title_and_names_no_folder(report, tmp_path):
    advice = report.parts["advise"].noting(source=[str(tmp_path / "shop.csv")])
    html = advice.save(tmp_path / "page.html", title="Q3 <review>").read_text(encoding="utf-8")
    assert "<h1>Q3 &lt;review&gt;" in html
    assert "train shop.csv" in html
    assert tmp_path.name not in html


def test_users_are_named_when_asked(report, tmp_path):
    page = report.parts["structure"].save(tmp_path / "page.html", show_users=True)
    assert "secret-" in page.read_text(encoding="utf-8")


def test_users_text_stays_text_in_the_terminal_and_in_a_notebook(report):
    assert HOSTILE in repr(report)
    assert "<img" not in report.parts["memory"]._repr_html_()
    assert "&lt;img" in report.parts["memory"]._repr_html_()


def in_chromium(page, folder, width):
    """The page's elements, and its width, as a frame of that width lays it out."""
    frame = folder / "frame.html"
    frame.write_text(
        f'<iframe width="{width}" srcdoc="{escape(page.read_text(encoding="utf-8"))}" onload="'
        "const d = this.contentDocument; document.title = [d.documentElement.scrollWidth, "
        "d.querySelectorAll('#injected, script').length, "
        "[...d.images].filter(image => !image.naturalWidth).length, "
        "d.defaultView.performance.getEntriesByType('resource').length]\"></iframe>",
        encoding="utf-8",
    )
    command = [
        CHROMIUM, "--headless", "--no-sandbox", "--disable-background-networking",
        "--host-resolver-rules=MAP * ~NOTFOUND", f"--user-data-dir={folder / 'profile'}",
        "--dump-dom", frame.as_uri(),
    ]  # fmt: skip
    dom = subprocess.run(command, capture_output=True, text=True, check=True, timeout=120).stdout
    return [int(number) for number in re.search("<title>([0-9,]+)</title>", dom)[1].split(",")]


@pytest.mark.skipif(not CHROMIUM, reason="needs Chromium")
@pytest.mark.parametrize("kind", ["report", "lists", "compare"])
def test_a_browser_shows_it_on_a_phone_with_no_markup_or_request(kind, log, page, tmp_path):
    if kind != "report":
        result = (
            at.recommend(log, explain=True)
            if kind == "lists"
            else at.compare([log, log], replicates=3)
        )
        page = result.save(tmp_path / "page.html")
    width, injected, broken_images, requests = in_chromium(page, tmp_path, 375)
    assert width <= 375
    assert (injected, broken_images, requests) == (0, 0, 0)


def test_each_headline_has_its_test_and_each_card_comes_once(page):
    html = page.read_text(encoding="utf-8")
    for topic in "build", "taste", "order":
        section = html.partition(f'<section id="{topic}">')[2].partition("</section>")[0]
        assert "The test" in section and "<table>" in section
    cards = re.findall("<article.*?</article>", html, re.DOTALL)
    assert len(cards) == len(set(cards))


@pytest.mark.parametrize("session", ["session", "none"])
def test_both_evaluations_share_one_card_on_ties_with_its_chart(session, blank_charts, tmp_path):
    events = at.planted(users=60, items=40, events=1500, returns=0.3, resolution=86_400).to_frame()
    baskets = events.with_columns(session=pl.format("{} {}", "user", "time")).drop("rating")
    report = at.report(at.read(baskets.sort("time", "user", "item"), session=session), replicates=3)
    assert all("tie_leak" in report.parts[name].tables for name in ("evaluate", "repeats"))
    html = report.save(tmp_path / "page.html").read_text(encoding="utf-8")
    assert html.count("<h3>Does the order of tied times leak") == 1
    assert html.count("<h3>What the order of tied times adds") == 1
    after_card = html.partition("<h3>Does the order of tied times leak")[2].split("<h3>")[1]
    assert after_card.startswith("What the order of tied times adds")


def test_a_charts_text_alternative_is_not_its_title(page):
    html = page.read_text(encoding="utf-8")
    figures = re.findall(r'<h3>([^<]*)</h3>\s*<img [^>]*alt="(.*?)"', html, re.DOTALL)
    assert len(figures) == html.count("<img") > 15
    assert [title for title, says in figures if says == title or not re.search(r"\d", says)] == []


def test_no_label_of_any_chart_is_cut():
    """Those of a report by segment, and of everything else that draws."""
    log = at.planted(users=150, items=200, events=7000, taste=0.5, memory=0.4, returns=0.2)
    report = at.report(log, by="activity", replicates=3)
    for name, chart in (
        named_charts(report) | named_charts(opened(saved_files()["decay"]))
    ).items():
        with styled():
            figure = panel(chart)
            figure.draw_without_rendering()
            drawn, room = figure.get_tightbbox(), figure.bbox_inches.padded(0.01)
        assert room.contains(*drawn.min) and room.contains(*drawn.max), name


def test_every_item_of_a_pair_can_be_found_by_its_title(tmp_path):
    log = at.planted(users=400, items=120, events=12_000, taste=0.8)
    titles = pl.DataFrame({"item": log.item_ids, "title": "The " + log.item_ids + " story"})
    pairs = at.pairs(at.read(log.to_frame(), attributes=titles))
    html = pairs.save(tmp_path / "pairs.html").read_text(encoding="utf-8")
    partners = dict(re.findall("<dt>(The .*?)</dt><dd>(.*?)</dd>", html))
    assert len(pairs.summary) > 200
    for title, other in pairs.summary["title", "other_title"].rows():
        assert other in partners[title] and title in partners[other]


def test_a_terminal_gets_the_decision_before_the_report_ends(capsys):
    log = at.planted(users=100, items=150, events=3000, returns=0.6)
    decision = at.report(log, replicates=2, progress=True).answers["answer"][0].partition(". ")[0]
    assert f"{decision}. The evidence follows." in " ".join(capsys.readouterr().err.split())


def test_export_writes_every_table_and_figure(report, tmp_path):
    part = report.parts["structure"]
    folder = part.export(tmp_path, tables="parquet", figures="pdf")
    assert len(list(folder.glob("*.pdf"))) == len(charts(part)) > 0
    for name, table in part.tables.items():
        assert pl.read_parquet(folder / f"structure-{name}.parquet").equals(table)


def test_a_chart_goes_on_the_users_axes(report):
    ax = Figure().subplots()
    assert at.plot(report, "memory/durations-rating", ax=ax) is ax.figure
    assert ax.lines


def test_a_log_without_ratings_or_order_still_gets_a_report():
    result = at.report(at.read(at.planted(taste=0.5).matrix()))
    assert set(result.skipped) == {"memory", "models"}
    assert result.answers["verdict"].to_list()[:3] == ["present", "present", "undecided"]


def test_compare_tells_logs_apart():
    logs = {"tasteful": at.planted(taste=0.6), "mindful": at.planted(memory=0.5)}
    result = at.compare(logs, replicates=5)
    tasteful, mindful = result.summary.to_dicts()
    assert (tasteful["taste"], mindful["order"]) == ("present", "present")
    assert "taste" in tasteful["pays"]
    assert result.answers.filter(question="segments")["verdict"].item() == "present"
    assert mindful["rating_memory"] > 0.2 > tasteful["rating_memory"]
    assert result.summary.null_count().sum_horizontal().item() == 0
    for gain in ("user_inter_similarity", "item_inter_similarity", "ranking_score_gain"):
        assert tasteful[gain] > 0.05 > mindful[gain]


def test_claims_hold_or_fail_as_known(ml100k):
    holds = dict(at.reproduce(ml100k).summary["claim", "holds"].iter_rows())
    assert None not in holds.values()
    assert holds["Ratings have memory"]
    assert holds["Inactive users choose similar items"]
    assert not holds["Active users choose diverse items"]
    assert not holds["Rewired, heat conduction ranks at random"]
    assert not holds["The Markov model gives the durations of quality"]


def test_integer_ids_are_shown_as_they_are_written():
    events = pl.DataFrame({"user": [1001, 1001, 2002], "item": [1058997, 862349, 862349]})
    printed = str(at.recommend(events, "mass-diffusion", explain=True))
    assert "1058997" in printed and "2002" in printed and "862,349" not in printed
