"""What the documents tell users to type."""

import re
import tomllib
from pathlib import Path

import pytest

import regcore
from tests.core.test_plugins import install, program
from tests.core.toys import write_case

ROOT = Path(__file__).parents[2]
PAGES = sorted([ROOT / "README.md", *ROOT.glob("docs/**/*.md"), *ROOT.glob("examples/*/README.md")])


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(encoding="utf-8"), re.M | re.S)


def test_the_plugin_tutorial_runs_in_under_thirty_lines(tmp_path):
    package, spec = blocks("docs/tutorials/plugin.md", "toml")
    module = blocks("docs/tutorials/plugin.md", "python")[0]
    assert sum(bool(line.strip()) for line in (package + module + spec).splitlines()) < 30
    (name,) = tomllib.loads(package)["project"]["entry-points"]["regcore"].values()
    install(tmp_path, name, module)
    (tmp_path / "mine.toml").write_text(spec)
    ran = program(tmp_path, "run", tmp_path / "mine.toml", write_case(tmp_path, 2)[0], "--out", tmp_path / "mine")
    assert ran.returncode == 0, ran.stderr
    assert regcore.Result(tmp_path / "mine").summary["components"]["loss:charbonnier"] == name


def test_the_example_specs_are_valid():
    stages = [list(regcore.load_spec(tomllib.loads(text)).stages) for text in blocks("docs/reference/specs.md", "toml")]
    assert stages == [["rigid", "deform"], ["fit"]]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(ROOT).as_posix())
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#\s]+)[^)]*\)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
