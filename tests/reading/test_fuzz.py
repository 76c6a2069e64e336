"""Damaged and awkward files give a log or a refusal, and never lose a line unannounced.

`AFTERTASTE_FUZZ=20000` runs that many seeds of each test, in place of a few.
"""

import csv
import io
import json
import os
from random import Random

import pytest

import aftertaste as at
from aftertaste.reading.sources import text

SEEDS = range(int(os.environ.get("AFTERTASTE_FUZZ", 40)))
PIECES = [
    *"\"\"\"',,;|\t\t  \n\n#%{}[]:\\-.0é\0", "\r\n", "::", '""', "\ufeff", "NA", "NaN", "null",
    "-1", "1e400", "99", "9" * 30, "2024-13-45", "user", "item", "^a.*$", "\\ud83d", "[[",
    "1970-01-01",
]  # fmt: skip
OPTIONS = [
    *[{}] * 12, {"header": True}, {"header": False}, {"layout": "lists"}, {"layout": "matrix"},
    {"user": 1, "item": 2}, {"rating": "none"}, {"time": 3}, {"session": 3}, {"where": "3>2"},
    {"since": "2023-11-15"}, {"delimiter": "space"}, {"time_format": "%Y %q"}, {"unrated": 3},
    {"encoding": "latin-1"}, {"time_unit": "days"}, {"item": 3, "layout": "lists"},
]  # fmt: skip


def a_file(random):
    """Its text, in one of the forms that are read."""
    times = random.choice(["17000{:02}000", "2023-11-{:02} 10:00:00", "{:02}/11/2023", "{}"])
    rows = [
        [
            f"u{random.randrange(4)}",
            str(random.randrange(9)),
            str(n % 5 + 1),
            times.format(n + 1),
            "a b",
        ]
        for n in range(random.randrange(1, 25))
    ]
    names = ["user", "item", "rating", "time", random.choice(["note", "session", "label"])]
    width, mark = random.randrange(2, 6), random.choice([",", ";", "\t", " ", "::", "|"])
    records = [dict(zip(names[:width], row, strict=False)) for row in rows]
    forms = [
        *[[mark.join(row[:width]) for row in [names, *rows]]] * 3,
        [mark.join(row[:width]) for row in rows],
        [mark.join(f'"{cell}"' for cell in row[:width]) for row in [names, *rows]],
        [json.dumps(record) for record in records],
        [json.dumps(records)],
        [json.dumps({"session": n, "events": records[n : n + 3]}) for n in range(4)],
        [" ".join([str(n), *(row[1] for row in rows[: n + 1])]) for n in range(6)],
        ["7:", *(f"{row[1]},{row[2]},2005-01-02" for row in rows)],
        ["%%MatrixMarket matrix coordinate real general", "9 9 2", "1 2 3", "4 5 2"],
    ]
    return "\n".join(random.choice(forms)) + "\n"


def damaged(content, random):
    for _ in range(random.randrange(4)):
        place = random.randrange(len(content) + 1)
        cut = random.choice([0, 0, 0, 1, 1, 5])
        content = content[:place] + random.choice([*PIECES, ""]) + content[place + cut :]
    return content


@pytest.mark.parametrize("start", range(4))
def test_a_damaged_file_is_refused_or_its_lines_add_up(read, monkeypatch, start):
    for seed in SEEDS[start::4]:
        random = Random(seed)
        content, options = damaged(a_file(random), random), random.choice(OPTIONS)
        monkeypatch.setattr(text, "BLOCK_BYTES", random.choice([200, 10**6]))
        try:
            log = read(content, **options)
            assert len(log.to_frame()) == len(log)
        except at.InputError:
            continue
        except BaseException as error:
            raise AssertionError((seed, content, options)) from error
        origin = log.origin
        several = "layout" in options or "[" in content or origin.format == "a line a user"
        if not several and origin.format not in ("MatrixMarket", "JSON"):
            counted = len(log) + sum(origin.left_out.values()) + sum(origin.skipped.values())
            lines = content.count("\n") + (not content.endswith("\n"))
            assert counted == lines or "\r" in content.replace("\r\n", ""), (seed, content)


def test_what_the_csv_module_writes_is_read_cell_for_cell(read, monkeypatch):
    for seed in SEEDS[: len(SEEDS) // 2]:
        random = Random(seed)

        def cell(random=random):
            return (
                "a"
                + "".join(random.choices([*'"",;\t #\'é', "\n", "b"], k=random.randrange(5)))
                + "z"
            )

        rows = [(cell(), cell(), str(n % 5 + 1), cell()) for n in range(random.randrange(1, 30))]
        file, mark = io.StringIO(), random.choice(",;\t")
        quoting = random.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
        writer = csv.writer(file, delimiter=mark, quoting=quoting)
        writer.writerows([("user", "item", "rating", "note"), *rows])
        monkeypatch.setattr(text, "BLOCK_BYTES", random.choice([100, 10**6]))
        found = read(file.getvalue()).to_frame().rows()
        assert [(*row[:2], f"{row[2]:g}", row[3]) for row in found] == rows, seed
