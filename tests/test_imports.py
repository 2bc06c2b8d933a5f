"""Modules import what they need at their top, and never in a circle."""

import ast
import graphlib
import subprocess
import sys
import tomllib
from pathlib import Path

import grimp
import pytest

import regcore

MOST_LATE_IMPORTS = 25

ROOT = Path(__file__).parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))
FOLDERS = [ROOT / folder for folder in PROJECT["tool"]["hatch"]["build"]["targets"]["wheel"]["packages"]]


def late_imports(source):
    """For each import of our own modules inside a function, its line and whether a comment on or above it says why."""
    lines, found = source.splitlines(), {}
    functions = (node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.FunctionDef))
    for node in (node for function in functions for node in ast.walk(function)):
        if isinstance(node, ast.Import | ast.ImportFrom):
            names = [node.module or ""] if isinstance(node, ast.ImportFrom) else [alias.name for alias in node.names]
            if getattr(node, "level", 0) or any(name.startswith("regcore") for name in names):
                above, own = lines[node.lineno - 2], lines[node.lineno - 1]
                found[node.lineno] = "#" in own or above.lstrip().startswith("#")
    return found


@pytest.mark.parametrize("package", [folder.name for folder in FOLDERS])
def test_no_modules_import_one_another_in_a_circle(package):
    """Imports inside functions count, and those for type hints do not. import-linter keeps the packages in layers."""
    graph = grimp.build_graph(package, exclude_type_checking_imports=True, cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) - {module} for module in graph.modules}
    assert len(list(graphlib.TopologicalSorter(imports).static_order())) > 1  # a CycleError names the modules


def test_few_imports_of_our_own_modules_are_late_and_each_says_why():
    found = {
        f"{path.relative_to(ROOT)}:{line}": explained
        for folder in FOLDERS
        for path in folder.rglob("*.py")
        for line, explained in late_imports(path.read_text(encoding="utf-8")).items()
    }
    assert [place for place, explained in found.items() if not explained] == []
    assert len(found) <= MOST_LATE_IMPORTS, list(found)


def test_late_imports_are_found():
    source = "import regcore\ndef f():\n  import torch\n  from regcore_a import b  # why\n  import os, regcore.c"
    assert late_imports(source) == {4: True, 5: False}


def test_neither_the_core_nor_a_cohorts_worker_imports_statistics():
    own = [name for name in regcore.__all__ if not regcore.registry().offers("python", name)]
    code = f"""if True:
        import sys
        from regcore import {", ".join(own)}
        import regcore.cli.commands, regcore.testing
        assert not {{"dask", "distributed", "scipy.stats"}} & set(sys.modules)
        import regcore_cohort.cluster
        assert "scipy.stats" not in sys.modules
    """
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
