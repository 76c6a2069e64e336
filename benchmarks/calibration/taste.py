"""The taste headline that `structure` gives, without the rewiring that it does not depend on."""

from aftertaste.patterns.taste.analysis import lasting_taste
from aftertaste.patterns.taste.decision import TABLE, decide
from aftertaste.reporting.findings import taste
from aftertaste.results.result import Result


def result(log, seed=0, **options):
    tables = lasting_taste(log, seed=seed, **options).tables
    settings = {"strata": options.get("strata")}
    decisions = {"taste": decide(tables, settings)}
    return Result("structure", tables[TABLE], tables, settings, log.outline(), decisions=decisions)


def headline(log, seed=0, **options):
    return taste.headline(result(log, seed, **options))
