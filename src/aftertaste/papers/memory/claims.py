"""The claims of Hou, Pan, Guo and Liu (2014). Their values are for MovieLens unless marked."""

from functools import partial

import polars as pl

from aftertaste.papers.claim import (
    Claim,
    Measured,
    all_of,
    rank_correlation,
    rows,
    values,
)
from aftertaste.papers.tails.fit import REJECTION_LEVEL
from aftertaste.results.result import Result

_FEWEST_STEPS = 100  # in a bin of gaps


def _has_memory(series: str, result: Result) -> Measured:
    observed, null, verdict = values(
        result, "summary", "observed", "null_mean", "verdict",
        statistic="memory", series=series, null="user",
    )  # fmt: skip
    return f"M {observed:.3f}, shuffled {null:.3f}", verdict == "present" and observed > null


def _long_memories(result: Result) -> Measured:
    share, events, null = values(
        result, "series", "long_share", "long_event_share", "null_long_event_share",
        series="quality",
    )  # fmt: skip
    return f"{share:.3f}, holding {events:.1%} (shuffled {null:.1%})", events > 2 * null


def _power_law(of: str, result: Result) -> Measured:
    alpha, x_min, p_value = values(result, "power_laws", "alpha", "x_min", "p_value", of=of)
    return f"α {alpha:.2f} from {x_min:,}, p {p_value:.2f}", p_value > REJECTION_LEVEL


def _coin_flips(result: Result) -> Measured:
    durations = rows(result, "durations", "duration", "null_share", series="quality")
    distance = 1 - sum(min(share, 0.5**length) for length, share in durations.iter_rows())
    return f"distance {distance:.3f}", distance <= 0.05


def _gaussian(bias: str, result: Result) -> Measured:
    mean, sigma, distance = values(result, "biases", "mean", "sigma", "ks", bias=bias)
    holds = abs(mean) <= 0.1 * sigma and distance <= 0.05
    return f"mean {mean:z.3f}, σ {sigma:.3f}, KS {distance:.3f}", holds


def _markov_fits(series: str, result: Result) -> Measured:
    (distance,) = values(result, "summary", "ks", model="markov", series=series)
    return f"KS {distance:.3f}", distance <= 0.05


def _small_sigma(result: Result) -> Measured:
    shares = rows(result, "sweep", "sigma", "long_share", series="quality").sort("sigma")
    (small, strong), (large, weak) = shares.row(0), shares.row(-1)
    return f"p(λ>10) {strong:.3f} at σ {small:g}, {weak:.3f} at σ {large:g}", strong > 2 * weak


def _slopes(predictor: str, sign: int, result: Result) -> Measured:
    def slope(series: str) -> Measured:
        value, low, high = values(
            result, "activity_pace", "slope", "low", "high",
            series=series, predictor=predictor, model="alone",
        )  # fmt: skip
        return f"{value:+.3f} ({low:+.3f} to {high:+.3f})", min(sign * low, sign * high) > 0

    return all_of(rating=slope("rating"), quality=slope("quality"))


def _steadier_when_active(result: Result) -> Measured:
    return all_of(
        selecting=rank_correlation(rows(result, "users", "events", "sigma_ss"), -1),
        rating=rank_correlation(rows(result, "users", "events", "sigma_rs"), -1),
    )


def _looser_after_gaps(result: Result) -> Measured:
    bins = rows(result, "gaps", "mean_gap", "sigma_ss_with_repeats", "steps")
    return rank_correlation(bins.filter(pl.col("steps") >= _FEWEST_STEPS), 1)


_PRESENT = "M is present and above the shuffled null"
_PLAUSIBLE = "the bootstrap does not reject it (p > 0.1)"
_GAUSSIAN = "mean within 0.1 σ of 0, and KS distance ≤ 0.05"
_MATCHES = "KS distance ≤ 0.05"

CLAIMS = (
    Claim("Ratings have memory", "M 0.19 (Amazon 0.18)", _PRESENT,
          "memory", partial(_has_memory, "rating")),
    Claim("The quality of choices has memory", "M 0.36 (Amazon 0.17)", _PRESENT,
          "memory", partial(_has_memory, "quality")),
    Claim("Long memories of quality hold many events", "p(λ>10) 0.042, holding 28.3%",
          "over twice the shuffled share of events", "memory", _long_memories),
    Claim("Durations of quality follow a power law", "by eye", _PLAUSIBLE,
          "memory", partial(_power_law, "quality durations")),
    Claim("Durations of ratings follow a power law", "by eye", _PLAUSIBLE,
          "memory", partial(_power_law, "rating durations")),
    Claim("Shuffled durations follow 0.5^λ", "by eye", "total variation distance ≤ 0.05",
          "memory", _coin_flips),
    Claim("The selecting bias is Gaussian around 0", "σ 0.563", _GAUSSIAN,
          "memory", partial(_gaussian, "selecting")),
    Claim("The rating bias is Gaussian around 0", "σ 0.961", _GAUSSIAN,
          "memory", partial(_gaussian, "rating")),
    Claim("The Markov model gives the durations of quality", "by eye", _MATCHES,
          "models", partial(_markov_fits, "quality")),
    Claim("The Markov model gives the durations of ratings", "by eye", _MATCHES,
          "models", partial(_markov_fits, "rating")),
    Claim("A smaller σ gives the model longer memories", "by eye",
          "p(λ>10) at least doubles", "models", _small_sigma),
    Claim("Active users have stronger memory", "by eye",
          "both slopes of M on activity are above 0", "memory", partial(_slopes, "activity", 1)),
    Claim("Active users have smaller σ", "by eye",
          "both rank correlations are negative (p < 0.05)", "memory", _steadier_when_active),
    Claim("Gaps between events follow a power law", "by eye", _PLAUSIBLE,
          "memory", partial(_power_law, "gaps")),
    Claim("Users with longer gaps have weaker memory", "by eye",
          "both slopes of M on the mean gap are below 0", "memory", partial(_slopes, "pace", -1)),
    Claim("The selecting σ grows with the gap", "by eye (Amazon's falls)",
          "the rank correlation over bins is positive (p < 0.05)", "memory", _looser_after_gaps),
)  # fmt: skip
