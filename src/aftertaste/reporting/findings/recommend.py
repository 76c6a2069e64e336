"""What a set of lists holds, in words that name no user."""

from collections.abc import Iterator

from aftertaste.recommenders.models.builtin import methods_sentences
from aftertaste.reporting.finding import Finding
from aftertaste.results.references import Cite
from aftertaste.results.result import Result
from aftertaste.results.wording import counted


def findings(result: Result) -> Iterator[Finding]:
    lists = result.summary
    if "rows" in lists:  # they were written to a file, part by part
        users, rows, popular, unknown = lists["users", "rows", "popular", "unknown"].row(0)
        answer = f"Lists for {counted(users, 'user')}, by {result.settings['method']}."
        answer += f" Best sellers stand in for {popular:,} of the {rows:,} entries." * bool(popular)
        answer += f" Events on items that the model lacks: {unknown:,}." * bool(unknown)
        yield Finding("What do the lists hold?", answer)
        return
    if not len(lists):
        yield Finding("What do the lists hold?", "Nothing: no item is left to offer.")
        return
    answer = (
        f"{counted(lists['item'].n_unique(), 'different item')}, for "
        f"{counted(lists['user'].n_unique(), 'user')}, by {result.settings['method']}."
    )
    if popular := len(lists.filter(source="popular")):
        answer += f" Best sellers stand in for {popular:,} of the {len(lists):,} entries."
    advice = "Save them as a table, such as -o lists.csv. A page shows them only with --show-users."
    yield Finding("What do the lists hold?", answer, advice=advice)


def methods_text(result: Result, cite: Cite) -> Iterator[str]:
    settings = result.settings
    candidates = "the whole catalogue" if settings["repeats"] else "the items new to each user"
    yield f"Lists of {settings['k']} were made by {settings['method']}, from {candidates}."
    yield from methods_sentences([settings["method"]], cite)
