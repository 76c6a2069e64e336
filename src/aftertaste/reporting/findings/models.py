"""The preference models in words."""

from collections.abc import Iterator, Mapping

from aftertaste.inference.verdicts import MEMORY_BAND
from aftertaste.reporting.finding import MISFIT_LABELS, Finding, interval
from aftertaste.results import references
from aftertaste.results.result import Result, Row
from aftertaste.results.wording import listed
from aftertaste.simulation.comparison import KS_BAND

_QUESTIONS = {
    "markov": "Does the paper's Markov model reproduce this log?",
    "mood": "Does the mood model reproduce it?",
}
_LIMITS = f"{MEMORY_BAND} of mean M and a KS distance of {KS_BAND} on durations"
# The decision's reason -> the short answer, and the advice.
_WORDING = {
    "misses": (
        f"No: it does not come within {_LIMITS}.",
        "Do not let its simulations stand in for this log.",
    ),
    "undecided": (
        f"Unclear: it is not within {_LIMITS}, but no further off than noise could explain.",
        "",
    ),
    "fits": (
        f"Yes: in both series it comes within {_LIMITS}, on the users that it was fitted to.",
        "aftertaste simulate --model {model} draws new users from it.",
    ),
}
_MOODS = {
    "strength": "a strength of",
    "persistence": "a persistence within a session of",
    "carry_over": "a carry-over to the next session of",
}
_FAINT_MOOD = 0.1


def findings(result: Result) -> Iterator[Finding]:
    parameters = dict(result.tables["parameters"]["parameter", "value"].iter_rows())
    for model, question in _QUESTIONS.items():
        rows, misfit = result.summary.filter(model=model), result.decisions[f"misfit/{model}"]
        opening, advice = _WORDING[misfit.reason]
        fitted = _sigmas(parameters) if model == "markov" else _moods(parameters)
        answer = " ".join([opening, *map(_series, rows.iter_rows(named=True)), *fitted])
        yield Finding(question, answer, MISFIT_LABELS[misfit.verdict], advice.format(model=model))


def _series(row: Row) -> str:
    if row["miss"] is None:
        return f"For {row['series']}, M is undefined."
    simulated, observed = (interval(row[each], None, None) for each in ("simulated", "observed"))
    return (
        f"For {row['series']} it gives M = {simulated} against the log's {observed}, at a distance "
        f"of {row['ks']:.3f}."
    )


def _sigmas(parameters: Mapping[str, float]) -> Iterator[str]:
    yield f"It has σ_SS = {parameters['sigma_ss']:.3f} and σ_RS = {parameters['sigma_rs']:.3f}."


def _moods(parameters: Mapping[str, float]) -> Iterator[str]:
    for series in ("quality", "rating"):
        # How long a mood lasts cannot be told if it hardly shows.
        traits = list(_MOODS)[: 1 if parameters[f"{series}_strength"] < _FAINT_MOOD else None]
        parts = [
            f"{_MOODS[trait]} {interval(value, None, None, '.2f')}"
            for trait in traits
            if (value := parameters[f"{series}_{trait}"]) is not None
        ]
        yield f"The {series} mood has {listed(parts)}."


def methods_text(result: Result, cite: references.Cite) -> Iterator[str]:
    yield (
        f"The Markov preference model {cite(references.MEMORY_PAPER)} and a hidden-mood model "
        "were fitted, and judged in sample by mean M and the Kolmogorov–Smirnov distance between "
        "durations."
    )
