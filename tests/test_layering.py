"""Data flows one way through the compiler, and importing it does not load LLVM."""

import ast
import importlib.util
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
FOUNDATIONS = ("ir", "dialects")
STAGES = ("tracing", "passes", "lowering")


def imported_names(file):
    """The absolute name of everything that `file` imports, at any depth, with its line."""
    package = ".".join(file.parent.relative_to(ROOT).parts)
    for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from ((alias.name, node.lineno) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            yield from ((f"{module}.{alias.name}", node.lineno) for alias in node.names)


def layers_imported_by(layer):
    """The parts of jitmlir that `layer` imports, each with a place where it does."""
    files = sorted((ROOT / "jitmlir" / layer).rglob("*.py"))
    assert files, f"jitmlir/{layer} has no modules"
    places = {}
    for file in files:
        for name, line in imported_names(file):
            package, *parts = name.split(".")
            if package == "jitmlir":
                places[parts[0] if parts else "__init__"] = f"{file.relative_to(ROOT)}:{line}"
    return places


@pytest.mark.parametrize("layer", FOUNDATIONS)
def test_foundations_import_only_each_other(layer):
    imported = layers_imported_by(layer)
    assert {other: place for other, place in imported.items() if other not in FOUNDATIONS} == {}


@pytest.mark.parametrize("layer", STAGES)
def test_stages_do_not_import_each_other(layer):
    imported = layers_imported_by(layer)
    assert {other: place for other, place in imported.items() if other in STAGES and other != layer} == {}


def test_importing_the_package_does_not_import_llvmlite():
    script = "import sys, jitmlir; print('llvmlite' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", script], cwd=ROOT, text=True).strip() == "False"
