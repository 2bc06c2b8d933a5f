"""What the documents tell users to type."""

import importlib
import re
import sys
import tomllib
import types
from pathlib import Path

import numpy as np
import pytest

import regcore
from regcore.testing import check_model, check_regularizer
from regcore_cine.phantoms.ventricle import Ventricle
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


def test_each_of_the_tutorials_parts_changes_what_the_cine_tracker_finds(monkeypatch):
    module = types.ModuleType("regcore_charbonnier")
    monkeypatch.setitem(sys.modules, module.__name__, module)
    exec("\n".join(blocks("docs/tutorials/plugin.md", "python")[:2]), vars(module))
    monkeypatch.setattr(regcore.registry(), "_claims", dict(regcore.registry()._claims))
    for entry in [*module.regcore_entries(), *module.MORE]:
        regcore.registry().add(entry.kind, entry.name, getattr(module, entry.target.partition(":")[2]))
    check_model(module.Bumps())
    check_regularizer(module.Rigidity(), module.Bumps())
    series = Ventricle(shape=(40, 40, 8), spacing_mm=(3, 3, 11), frames=2).make().series
    wall = series.grid.to_world(np.argwhere(series.mask("wall")))

    def moved(*settings):
        spec = regcore.load_spec("cine", regcore.parse_settings(["stages.track.steps=6", "segmenter=false", *settings]))
        return regcore.move_points(regcore.register(spec, series).transform, wall, [1])[0]

    usual = moved()
    settings = re.findall(r"--set (\S+)", blocks("docs/tutorials/plugin.md", "sh")[1])
    assert len(settings) == 3
    for setting in settings:
        own = moved(setting)
        assert np.linalg.norm(own - usual, axis=1).mean() > 0.05, setting
        assert own.std(axis=0).sum() < 0.97 * wall.std(axis=0).sum(), setting


def test_the_example_specs_are_valid():
    stages = [list(regcore.load_spec(tomllib.loads(text)).stages) for text in blocks("docs/reference/specs.md", "toml")]
    assert stages == [["rigid", "deform"], ["fit"]]


@pytest.mark.parametrize(
    "module",
    [
        "regcore",
        "regcore.testing",
        "regcore_bench",
        "regcore_heart.wall",
        "regcore_standard.plotting",
        "regcore_standard.viewer",
    ],
)
def test_the_listed_api_is_the_public_one(module):
    pages = "".join(page.read_text(encoding="utf-8") for page in ROOT.glob("docs/reference/api*.md"))
    listed = re.findall(r"\w+", " ".join(re.findall(rf"^::: {module}\.\{{(.*?)\}}", pages, re.M | re.S)))
    public = importlib.import_module(module)
    added = {entry.name for entry in regcore.registry().entries("python") if module == "regcore"}
    assert set(listed) == set(public.__all__) - added
    assert all(re.search(rf"\b{name}[,}}]", pages) and getattr(public, name) for name in added)
    assert all(getattr(public, name) is not None for name in listed)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(ROOT).as_posix())
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#\s]+)[^)]*\)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
