"""A methods paragraph that says what was run, ready to be pasted into a paper."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from aftertaste.results.finding import listed
from aftertaste.results.result import Result

_REFERENCES = {
    "memory": "L. Hou, X. Pan, Q. Guo and J.-G. Liu, Memory effect of the online user preference, "
    "Scientific Reports 4, 6560 (2014).",
    "patterns": "C.-J. Zhang and A. Zeng, Behavior patterns of online users and the effect on "
    "information filtering, Physica A 391, 1822–1830 (2012).",
    "max-t": "P. H. Westfall and S. S. Young, Resampling-Based Multiple Testing, Wiley (1993).",
    "tails": "A. Clauset, C. R. Shalizi and M. E. J. Newman, Power-law distributions in empirical "
    "data, SIAM Review 51, 661–703 (2009).",
    "hybrid": "T. Zhou et al., Solving the apparent diversity-accuracy dilemma of recommender "
    "systems, PNAS 107, 4511–4515 (2010).",
    "ease": "H. Steck, Embarrassingly shallow autoencoders for sparse data, WWW (2019).",
    "xswap": "M. Zietz et al., The probability of edge existence due to node degree: a baseline "
    "for network-based predictions, GigaScience 13, giae001 (2024).",
}
_SHUFFLES = {
    "user": "within each user",
    "session": "within each session",
    "session-order": "of each user's whole sessions",
}
_SPLITS = {
    "leave-last-out": "each user's last event",
    "leave-last-session-out": "each user's last session",
    "global-time": "the latest {probe_share:.0%} of events",
    "random": "a random {probe_share:.0%} of the data",
    "given": "a given test set",
}


@dataclass
class Paragraph:
    text: str = ""
    references: list[str] = field(default_factory=list)

    def cite(self, key: str) -> str:
        if _REFERENCES[key] not in self.references:
            self.references.append(_REFERENCES[key])
        return f"[{self.references.index(_REFERENCES[key]) + 1}]"


_Cite = Callable[[str], str]


def paragraph(result: Result) -> Paragraph:
    written = Paragraph()
    seed = f", with seed {result.settings['seed']}" if "seed" in result.settings else ""
    sentences = [f"We used aftertaste {result.version}{seed}."]
    for _, part in result.walk():
        if part.kind in _WORDING:
            sentences += _WORDING[part.kind](part, written.cite)
    if result.kind == "report":
        sentences.append("The analyses share one 5% chance of any false finding.")
    written.text = " ".join(dict.fromkeys(sentences))
    return written


def _memory(result: Result, cite: _Cite) -> Iterator[str]:
    settings = result.settings
    yield (
        f"Memory M is the correlation of a user's series with itself one step on {cite('memory')}, "
        f"averaged over users with at least {settings['min_events']} events, with tied times in "
        f"{settings['ties']} order."
    )
    if not settings["paper"]:
        quality = "quality" in settings["series"]
        yield "Pairs that repeat an item were left out" + (
            ", and an item's quality is the mean of the other users' ratings." if quality else "."
        )
    yield (
        f"It was compared with {settings['replicates']} shuffles "
        f"{listed(_SHUFFLES[null] for null in settings['nulls'])}{_strata(result)}, with max-T "
        f"correction {cite('max-t')}."
    )
    if settings["has_sessions"]:
        named = "session" in result.log["roles"]
        yield "Sessions " + ("were given." if named else "end at a gap of over 30 minutes.")


def _tail(result: Result, cite: _Cite) -> Iterator[str]:
    yield (
        "Power laws were fitted by discrete maximum likelihood with a scan of the lower bound, and "
        f"tested by a bootstrap that refits {cite('tails')}."
    )


def _models(result: Result, cite: _Cite) -> Iterator[str]:
    yield (
        f"The Markov preference model {cite('memory')} and a hidden-mood model were fitted, and "
        "judged in sample by mean M and the Kolmogorov–Smirnov distance between durations."
    )


def _structure(result: Result, cite: _Cite) -> Iterator[str]:
    settings = result.settings
    lowest, swaps = settings["min_rating"], settings["swaps_per_link"]
    rated = "" if lowest is None else f" rated {lowest:g} or more"
    yield f"A link is a distinct user-item pair{rated}."
    how = "until mixed" if swaps is None else f"by {swaps:g} attempted swaps a link"
    windowed = "" if "windowed" in result.skipped else ", and as many rewired within time windows"
    yield (
        f"Taste diversity and inter-similarity {cite('patterns')} were compared with "
        f"{settings['replicates']} networks of the same degrees, rewired {how}{_strata(result)}"
        f"{windowed}, by t prediction intervals corrected for the number of tests."
    )


def _evaluate(result: Result, cite: _Cite) -> Iterator[str]:
    settings = result.settings
    sources = [key for key in ("hybrid", "ease") if key in " ".join(settings["methods"])]
    candidates = "the whole catalogue" if settings["repeats"] else "all items new to the user"
    yield (
        f"Recommenders ({', '.join(settings['methods'])}){''.join(' ' + cite(s) for s in sources)} "
        f"were scored on {_SPLITS[settings['split']].format(**settings)} by ranking {candidates}, "
        "with tied scores sharing their mean position."
    )


def _attribute(result: Result, cite: _Cite) -> Iterator[str]:
    settings = result.settings
    if settings["methods"]:
        yield (
            f"To split accuracy by cause (after {cite('xswap')}), we held out "
            f"{_SPLITS[settings['split']].format(**settings)} and retrained "
            f"{listed(settings['methods'])} on {settings['replicates']} draws of each null log"
            f"{_strata(result)}, with training and probe randomised separately."
        )


def _dependence(result: Result, cite: _Cite) -> Iterator[str]:
    yield f"Recommenders were scored again as the links were rewired {cite('patterns')}."


def _strata(result: Result) -> str:
    column = result.settings["strata"]
    return f" inside each value of {column}" if column else ""


_WORDING = {
    "attribute": _attribute,
    "dependence": _dependence,
    "evaluate": _evaluate,
    "memory": _memory,
    "models": _models,
    "structure": _structure,
    "tail": _tail,
}
