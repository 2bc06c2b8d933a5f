"""The manual's table of checks is the code's."""

import re
import runpy
from pathlib import Path

ROOT = Path(__file__).parents[1]
MAKER = runpy.run_path(str(ROOT / "docs/checks.py"))


def test_the_page_is_current():
    assert MAKER["PAGE"].read_text(encoding="utf-8") == MAKER["page"](), "Run: python docs/checks.py"


def test_it_has_every_check_and_no_other():
    source = "".join(path.read_text(encoding="utf-8") for path in ROOT.glob("plugins/**/*.py"))
    made = set(re.findall(r'\b(?:Check|Criterion)\(\s*"(\w+)"', source))
    assert made == {name for criteria in MAKER["TABLES"].values() for name in criteria}
