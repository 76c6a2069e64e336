"""Every option, once. One that is not given is not passed on, so the library's defaults rule."""

from collections.abc import Mapping
from dataclasses import dataclass
from inspect import Parameter
from typing import Annotated, Any

import typer


@dataclass(frozen=True)
class Option:
    kind: Any  # `bool` makes a flag, and `list[str]` an option that may be repeated
    metavar: str
    help: str
    flags: tuple[str, ...] = ()
    required: bool = False

    def parameter(self, name: str) -> Parameter:
        flags = self.flags or (f"--{name.replace('_', '-')}",)
        declared = typer.Option(*flags, metavar=self.metavar, help=self.help, show_default=False)
        return Parameter(
            name,
            Parameter.KEYWORD_ONLY,
            default=Parameter.empty if self.required else None,
            annotation=Annotated[self.kind | None, declared],
        )


Options = Mapping[str, Option]


def flag(help: str, *flags: str) -> Option:
    return Option(bool, "", help, flags)


def output(help: str, *, required: bool = False) -> Options:
    return {"output": Option(str, "OUT", help, ("--output", "-o"), required)}


READING: Options = {
    "user": Option(str, "COLUMN", "The users' column: its name, or its position from 1."),
    "item": Option(str, "COLUMN", "The items' column."),
    "rating": Option(str, "COLUMN", "The ratings' column, or none."),
    "time": Option(str, "COLUMN", "The times' column, or none."),
    "session": Option(str, "COLUMN", "The column of session or basket ids."),
    "attributes": Option(str, "FILE", "A second file of item attributes, such as title and genre."),
    "user_attributes": Option(str, "FILE", "A file of user attributes, such as age."),
    "encoding": Option(str, "NAME", "The text's encoding, if not UTF-8."),
    "delimiter": Option(str, "TEXT", "What separates columns, if that is not detected."),
    "header": flag("Whether the first row names the columns.", "--header/--no-header"),
    "sheet": Option(str, "NAME", "The sheet of an Excel workbook."),
    "layout": Option(str, "FORM", "What a row holds: events, lists, baskets or matrix."),
    "unrated": Option(list[str], "VALUE", "A rating that means not rated, or none."),
    "time_format": Option(str, "FORM", "How times are written, such as '%d/%m/%Y %H:%M'."),
    "time_unit": Option(str, "UNIT", "For numbers: s, ms, us, ns, days, spreadsheet, counter."),
    "file_order": flag("Trust the rows' order, even though they look sorted by item."),
    "where": Option(list[str], "COLUMN=VALUE", "Keep only these events; also != > >= < <=."),
    "since": Option(str, "TIME", "Keep events from this time on."),
    "until": Option(str, "TIME", "Keep events before this time."),
    "k_core": Option(int, "K", "Keep users and items that have K links or more."),
    "max_events": Option(int, "N", "Leave out users with more than N events."),
    "drop_repeats": flag("Keep only the first event of each user-item pair."),
}

RUNNING: Options = {
    "jobs": Option(int, "N", "Threads to use. Default: all cores."),
    "scheduler": Option(str, "ADDRESS", "Run on this Dask cluster, such as tcp://host:8786."),
    "checkpoint": Option(str, "DIR", "Keep finished tasks here, and resume from them."),
    "memory_limit": Option(str, "SIZE", "Such as 8GB. Default: all that the process may use."),
}

JSON: Options = {"json": flag("Print one JSON object instead of text.")}
SHOWING: Options = {
    **output("Save as .html (a page), .aftertaste (the whole result), .json or a table."),
    **JSON,
    "export": Option(str, "DIR", "Write every table and figure to this folder."),
    "tables": Option(str, "csv|parquet", "The format of exported tables. Default: csv."),
    "figures": Option(str, "svg|pdf|png", "The format of exported figures. Default: svg."),
    "title": Option(str, "TEXT", "The page's title. Default: the log's name."),
    "show_users": flag("Show users' ids on the page."),
}
WRITING: Options = {
    **output("The log to write, in the format that its extension names.", required=True),
    **JSON,
}

ANALYSIS: Options = {
    "seed": Option(int, "N", "Seeds everything random. Default: 0."),
    "paper": flag("Use the papers' own settings."),
    "min_rating": Option(float, "X", "The lowest rating that makes a link. Default: none."),
    "min_events": Option(
        int,
        "N",
        "The shortest history to analyse as a sequence. Default: 20, or fewer to suit the log.",
    ),
    "ties": Option(str, "random|file", "The order of events that share a time. Default: random."),
    "replicates": Option(int, "N", "Null logs to draw."),
    "by": Option(
        str,
        "NAME",
        "Compare segments: a column, attribute, activity, week, month, quarter or year.",
    ),
    "strata": Option(str, "COLUMN", "Shuffle and rewire only within this column's values."),
    "series": Option(list[str], "NAME", "A series, column or item attribute. May be repeated."),
    "categories": Option(
        list[str], "COLUMN", "Take this column as labels. May be repeated.", ("--category",)
    ),
    "nulls": Option(
        list[str], "NAME", "user, session or session-order. May be repeated.", ("--null",)
    ),
    "core": flag("Only M and durations, of one series against the user null."),
    "in_parts": flag("Read Parquet in parts, as if it did not fit in memory."),
    "ratings": Option(str, "user|item", "What a rating stays with. Default: user."),
    "explain": flag("Give the reason for each item."),
    "exact": flag(
        "Whether a large log is worked on whole. By default report, advise, compare and memory "
        "sample.",
        "--exact/--sample",
    ),
    "swaps_per_link": Option(float, "X", "Swap attempts for each link. Default: until mixed."),
    "windows": Option(int, "N", "Rewire within N time windows of equal count."),
    "relation": Option(
        str, "NAME", "What makes a pair: together (the default), visit, next or users."
    ),
    "fdr": Option(float, "X", "The false discovery rate. Default: 0.05."),
    "top": Option(int, "N", "Test only among the N most chosen items, or most active users."),
    "within": Option(str, "user|session|session-order", "What to shuffle. Default: user."),
    "method": Option(str, "M", "A recommender: its name, NAME(VALUE) or package.module:factory."),
    "methods": Option(
        list[str],
        "M",
        "A recommender: its name, NAME(VALUE), package.module:factory or, for evaluate, a saved "
        "model. May be repeated.",
        ("--method",),
    ),
    "k": Option(int, "K", "The length of each list. Default: 10.", ("-k", "--k")),
    "cutoffs": Option(
        list[str],
        "K",
        "The length of each list, or several, as in 10,20. Default: 10.",
        ("-k", "--k"),
    ),
    "split": Option(
        str,
        "NAME",
        "replay, random, leave-last-out, leave-last-session-out, global-time or every-prefix.",
    ),
    "splits": Option(int, "N", "Repeat the split N times, or roll it in time. Default: 1."),
    "probe_share": Option(float, "X", "The share to hold out. Default: 0.1."),
    "test": Option(str, "FILE", "Train on the whole log, and score this one."),
    "lists": Option(
        list[str], "FILE", "Score another system's top-k lists, dated or not. May be repeated."
    ),
    "target": Option(str, "COLUMN=VALUE", "Learn from all events, and predict only these."),
    "repeats": flag("Whether to rank each user's own items too.", "--repeats/--no-repeats"),
    "users": Option(list[str], "ID", "Make lists for this user only. May be repeated.", ("--for",)),
    "histories": Option(str, "FILE", "New events, of known users or of new ones."),
    "now": Option(str, "TIME", "When the lists are asked for, such as 2024-01-31T18:00."),
    "items": Option(
        list[str],
        "ID|FILE",
        "An item, or a file of items. May be repeated. Default: all.",
        ("--for", "--items"),
    ),
    "at_most": Option(
        list[str],
        "COLUMN=N",
        "List at most N items with one value of this attribute. May be repeated.",
    ),
    "candidates": Option(str, "FILE", "List only the items in this file. It may name users too."),
    "exclude": Option(str, "FILE", "List none of these items. It may name users too."),
    "model_file": Option(str, "OUT", "The model file to write.", ("--output", "-o"), required=True),
    "anonymous": flag("Save the model without users' ids and histories."),
    "trained_for": Option(
        str, "NAME", "The split to prepare for. Default: what users choose next.", ("--split",)
    ),
    "budget": Option(int, "N", "Train each model at most N times. Five give every rung."),
    "dry_run": flag("Train nothing, and print the number of trainings."),
    "logs_format": Option(str, "csv|parquet", "The format of --write-logs' files. Default: csv."),
    "write_logs": Option(str, "DIR", "Write each rung's training and probe files, and stop."),
    "score_lists": Option(str, "DIR", "Score the lists that came back in that folder."),
    "model": Option(
        str,
        "markov|mood|FILE",
        "To fit, or a saved one. Default: mood; markov with --paper.",
    ),
    "per_user": flag("Give each user their own parameters."),
    "save_model": Option(str, "FILE", "Save the fitted model as JSON."),
}
