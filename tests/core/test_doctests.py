"""The examples in docstrings. They see their own module's names, and `regcore`."""

import doctest
import importlib
from pathlib import Path

import pytest

import regcore.testing

ROOT = Path(__file__).parents[2]
MODULES = [
    ".".join(path.relative_to(ROOT / base).with_suffix("").parts).removesuffix(".__init__")
    for base, pattern in {".": "regcore/**/*.py", "plugins": "*/**/*.py", "benchmarks": "*/**/*.py"}.items()
    for path in sorted((ROOT / base).glob(pattern))
    if ">>> " in path.read_text(encoding="utf-8")
]


@pytest.mark.parametrize("name", MODULES)
def test_the_examples_run(name):
    module = importlib.import_module(name)
    outcome = doctest.testmod(module, extraglobs={"regcore": regcore}, optionflags=doctest.NORMALIZE_WHITESPACE)
    assert outcome.attempted and not outcome.failed
