"""The one registry of analyses, which the report, the page and the command line all read.

An analysis named NAME runs as `aftertaste.NAME`. Its sentences are `findings` and `methods_text` in
`findings/NAME.py`, and its figures are `charts` in `figures/NAME.py`; any of them may be absent.
Each is imported on first use, so that `--help` starts at once.
"""

from dataclasses import dataclass
from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from aftertaste.reporting.finding import Finding
from aftertaste.results.references import Cite

if TYPE_CHECKING:
    from aftertaste.reporting.figures.chart import Chart
    from aftertaste.results.result import Result


@dataclass(frozen=True)
class Analysis:
    name: str  # the `kind` of its results
    title: str
    help: str = ""  # one line, if it is a command
    options: str = ""  # its keywords that the command has, as cli/options.py names them
    several_logs: bool = False
    alpha_share: float | None = None  # puts it in the report, with this share of the 5%
    function: str = ""  # the public name that it runs as, if not its own

    def run(self, *args: Any, **options: Any) -> "Result":
        return getattr(import_module("aftertaste"), self.function or self.name)(*args, **options)

    def takes(self, option: str) -> bool:
        return option in self.options.split()


_LISTED = (
    Analysis(
        "report",
        "Report",
        "Everything that the log's columns allow, as one page.",
        "method by split repeats target series strata exact min_rating min_events ties replicates "
        "paper seed in_parts",
    ),
    Analysis(
        "advise",
        "What to build",
        "What a recommender gains from each kind of behaviour.",
        "by k target repeats exact min_rating ties seed in_parts",
        alpha_share=0.3,
    ),
    Analysis(
        "describe", "The log", "How the file was read, and its size.", "min_rating paper in_parts"
    ),
    Analysis(
        "memory",
        "Order and memory",
        "Whether order matters, and on what time scale.",
        "by series categories nulls strata core in_parts exact min_events ties replicates paper "
        "seed",
        alpha_share=0.4,  # 99 shuffles cannot give a p-value below 0.01
    ),
    Analysis(
        "structure",
        "Taste",
        "Whether users have a lasting taste.",
        "by strata swaps_per_link exact min_rating replicates paper seed",
        alpha_share=0.14,
    ),
    Analysis(
        "pairs",
        "Pairs",
        "Which items, or users, go together beyond chance.",
        "relation fdr top min_rating ties seed in_parts",
        alpha_share=0,  # it has a false discovery rate of its own
    ),
    Analysis(
        "evaluate",
        "Recommenders",
        "How accurate and how diverse recommenders are.",
        "methods split splits probe_share test lists target repeats cutoffs by exact min_rating "
        "ties paper seed",
        alpha_share=0.04,
    ),
    Analysis(
        "repeats",
        "Recommenders, with repeats allowed",
        options="target exact min_rating ties paper seed",
        alpha_share=0.04,
        function="evaluate",
    ),
    Analysis(
        "attribute",
        "Accuracy by cause",
        "A recommender's accuracy, split by cause.",
        "methods budget dry_run write_logs logs_format score_lists split probe_share target "
        "repeats k strata windows exact min_rating ties replicates paper seed",
        alpha_share=0.04,
    ),
    Analysis(
        "dependence",
        "What recommenders depend on",
        "How recommenders fare as the links are rewired.",
        "methods k exact min_rating paper seed",
        alpha_share=0.04,
    ),
    Analysis("train", "The model"),
    Analysis("recommend", "Recommendations"),
    Analysis("similar", "Substitutes"),
    Analysis("together", "Complements"),
    Analysis("audience", "Audiences"),
    Analysis(
        "compare",
        "Logs side by side",
        "Several logs side by side.",
        "exact min_rating min_events ties replicates paper seed",
        several_logs=True,
    ),
    Analysis(
        "reproduce",
        "The papers' claims",
        "Both papers' figures and claims, on the logs given.",
        "ties replicates seed",
        several_logs=True,
    ),
    Analysis("null_test", "Your statistic"),
    Analysis(
        "models",
        "Preference models",
        options="min_events ties paper seed",
        alpha_share=0,
        function="compare_models",
    ),
    Analysis("tail", "Power-law fit"),
)
ANALYSES = {analysis.name: analysis for analysis in _LISTED}


def title_of(name: str) -> str:
    """The title of an analysis, or of anything else that a result may hold or leave out."""
    return ANALYSES[name].title if name in ANALYSES else name.replace("_", " ")


def findings(result: "Result") -> list[Finding]:
    return _provided(result, "findings", "findings")


def methods_text(result: "Result", cite: Cite) -> list[str]:
    return _provided(result, "findings", "methods_text", cite)


def charts(result: "Result") -> list["Chart"]:
    """The result's own charts, without those of its parts."""
    return _provided(result, "figures", "charts")


def named_charts(result: "Result") -> dict[str, "Chart"]:
    """The charts of the result and of its parts, under names such as memory/durations-rating."""
    return {
        "/".join((*path, chart.name)): chart
        for path, part in result.walk()
        for chart in charts(part)
    }


def _provided(result: "Result", package: str, function: str, *args: Any) -> list[Any]:
    """What the analysis says of the whole log, and then what any result says of its segments."""
    shown = {result.kind: result.without_segments()} if result.kind in ANALYSES else {}
    if "segments" in result.tables:
        shown["segments"] = result
    found: list[Any] = []
    for name, seen in shown.items():
        module = f"aftertaste.reporting.{package}.{name}"
        if find_spec(module) and (provide := getattr(import_module(module), function, None)):
            found += provide(seen, *args)
    return found
