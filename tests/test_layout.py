import ast
from graphlib import TopologicalSorter
from pathlib import Path

import aftertaste as at

LAYERS = [
    "cli", "reporting", "migrations", "evaluation", "serving", "recommenders", "holdout",
    "simulation", "papers", "patterns", "inference", "nulls", "reading", "log", "results",
    "runtime",
]  # fmt: skip
SOURCE = Path(at.__file__).parent


def test_imports_point_down_except_for_a_results_display():
    upward = {
        path.relative_to(SOURCE).as_posix()
        for depth, layer in enumerate(LAYERS)
        for path in [*(SOURCE / layer).rglob("*.py"), *SOURCE.glob(f"{layer}.py")]
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8")))
        if isinstance(node, ast.ImportFrom)
        and node.module.startswith(tuple(f"aftertaste.{above}" for above in LAYERS[:depth]))
    }
    assert upward == {"results/result.py", "log/log.py"}


def test_reporting_does_not_know_todays_families_of_signals():
    imported = {
        each.name
        for path in (SOURCE / "reporting").rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8")))
        if isinstance(node, ast.ImportFrom)
        for each in node.names
    }
    assert "Result" in imported and not imported & {"FAMILIES", "STEPS", "ladder", "signals"}


def test_no_modules_import_each_other_in_a_circle():
    imports = {
        ".".join(path.relative_to(SOURCE.parent).with_suffix("").parts): {
            name
            for node in ast.parse(path.read_text(encoding="utf-8")).body
            if isinstance(node, ast.ImportFrom)
            for name in (node.module, *(f"{node.module}.{each.name}" for each in node.names))
        }
        for path in SOURCE.rglob("*.py")
    }
    assert set(TopologicalSorter(imports).static_order()) >= imports.keys()  # a circle raises


def test_every_public_name_resolves_and_is_documented():
    assert all(getattr(at, name).__doc__ for name in at.__all__)
