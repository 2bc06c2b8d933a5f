"""Real runs, each in its own process, of a plugin that is installed apart from regcore."""

import json
import sys
from importlib import metadata

import pytest

from regcore import InputError, registry
from regcore.cli import execute
from regcore_bench import bench, runs
from tests.bench.cases import write_case

PLUGIN = """
import pathlib, time
import numpy as np
from regcore import Check, Domain, Entry, Findings, InputError, component, hookimpl, presets_in

@hookimpl
def regcore_entries():
    offers = [Entry("solver", "slide", "sliding:Slide", ""), Entry("metric", "reach", "sliding:Reach", "")]
    offers.append(Entry("analysis", "wary", "sliding:Wary", ""))
    return offers + presets_in(pathlib.Path(__file__).parent)

@component
class Slide:
    voxels: float = 2.0
    sleep_s: float = 0.0

    def solve(self, series, earlier, context):
        from regcore_standard.models.translation import translation_from
        if self.voxels < 0:
            raise InputError("it cannot slide backwards")
        time.sleep(self.sleep_s)
        context.note(" ".join(sorted(path.name for path in pathlib.Path().rglob("*.*"))))
        shifts = np.outer(range(len(series)), series.grid.affine[:3, 0]) * self.voxels
        return translation_from(Domain.of(series), shifts)

@component
class Wary:
    def analyse(self, registration, context):
        return Findings(checks=[Check("labels", registration.series.labels is not None, ""), Check("sound", True, "")])

@component
class Reach:
    def score(self, outcome):
        centre = outcome.case.series.grid.centre
        return {"reach_mm": np.linalg.norm(outcome.move([centre], [1]) - centre)}
"""
SUITE = """
datasets.tubes = { use = "folders", pattern = "*", labelled = false }
pipelines.mine = "slide"
metrics = { landmarks = {}, overlap = {}, reach = {} }
tables.main = { title = "Tubes", datasets = ["tubes"], columns.landmark_es_mm = "Error" }
"""


@pytest.fixture
def room(tmp_path, monkeypatch):
    registry()  # made before the plugin can be found, whichever test runs first
    site = tmp_path / "site"
    for name, text in {
        "sliding/__init__.py": PLUGIN,
        "sliding/slide.toml": "[stages.slide]",
        "sliding-1.2.dist-info/METADATA": "Name: sliding\nVersion: 1.2",
        "sliding-1.2.dist-info/entry_points.txt": "[regcore]\nsliding = sliding",
    }.items():
        (site / name).parent.mkdir(parents=True, exist_ok=True)
        (site / name).write_text(text)
    write_case(tmp_path / "data" / "tube", frames=4)
    (tmp_path / "mine.toml").write_text(SUITE)
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(site)
    monkeypatch.setenv("PYTHONPATH", "site")
    for part in ("_claims", "_loaded", "versions"):
        monkeypatch.setattr(registry(), part, dict(getattr(registry(), part)))
    registry().add_plugin(*metadata.distribution("sliding").entry_points)
    yield tmp_path
    sys.modules.pop("sliding", None)


def go(**options):
    """The results, and how many runs were started for them."""
    told = []
    results = bench("mine.toml", data="data", out="out", threads=1, tell=told.append, **options)
    return results, sum(line.startswith("running") for line in told)


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def test_a_strangers_pipeline_is_scored_blind_and_kept_only_while_nothing_changes(room):
    results, started = go()
    still, mine = results.rows
    assert started == 1
    assert (still["landmark_es_mm"], mine["landmark_es_mm"], mine["reach_mm"]) == pytest.approx((6, 0, 3), abs=1e-3)
    assert mine["wall_s"] > mine["registration_s"] and 50 < mine["peak_mb"] < 2000
    summary = json.loads(next(room.glob("out/runs/**/summary.json")).read_text())
    assert summary["notes"] == ["[input] spec.toml"]
    markdown = (room / "out" / "mine.md").read_text()
    assert "| Method | Error |" in markdown and "reach mm" in markdown and "sliding 1.2" in markdown
    assert "regcore bench mine.toml --data DATA --threads 1" in markdown and str(room) not in markdown
    assert json.loads((room / "out" / "mine.json").read_text())["runs"][1]["versions"]["sliding"] == "1.2"

    assert go()[1] == 0
    truth = room / "data" / "tube" / "truth" / "landmarks.csv"
    edit(truth, ",2,", ",1,")
    results, started = go()
    assert (started, results.rows[1]["landmark_max_mm"]) == (0, pytest.approx(3, abs=1e-3))

    for path, change in {
        room / "site/sliding/slide.toml": b"\nvoxels = 1.0",
        room / "site/sliding/__init__.py": b"\nSPEED = 2",
        room / "data/tube/cine.nii.gz": b"\0",
    }.items():
        before = path.read_bytes()
        path.write_bytes(before + change)
        assert go(pipelines=["none"])[0].rows[1]["failure"] == "not run"
        path.write_bytes(before)
    assert go(pipelines=["none"])[0].rows[1]["failure"] == ""


def test_failures_are_rows_and_an_interrupted_suite_resumes(room, monkeypatch, capsys):
    edit(room / "mine.toml", '"slide"\n', '{ spec = "slide", two_frames = true, set.stages.slide.voxels = 4 }\n')
    with (room / "mine.toml").open("a") as suite:
        suite.write('pipelines.backwards = { spec = "slide", set."stages.slide.voxels" = -1 }\npipelines.absent = {}\n')
    timed, calls = runs._timed, []

    def interrupt_the_second(*arguments):
        calls.append(arguments)
        if len(calls) == 2:
            raise KeyboardInterrupt
        return timed(*arguments)

    monkeypatch.setattr(runs, "_timed", interrupt_the_second)
    command = ["bench", "mine.toml", "--data", "data", "--out", "out", "--threads", "1"]
    assert [execute(command), execute(command)] == [130, 1]
    assert len(calls) == 3
    assert "it cannot slide backwards" in capsys.readouterr().out
    _, mine, backwards, absent = json.loads((room / "out" / "mine.json").read_text())["runs"]
    assert mine["dice_wall"] == 1
    assert backwards["failure"] == "it cannot slide backwards"
    assert "no preset is named 'absent'" in absent["failure"]


def test_a_sweep_runs_in_one_process_and_old_runs_are_kept_only_when_asked_and_marked(room):
    edit(room / "mine.toml", '"slide"\n', '{ spec = "slide", sweep.stages.slide.voxels = [2, 1, -1] }\n')
    results, started = go(one_process=True)
    assert started == 3
    assert [row["landmark_es_mm"] for row in results.rows[1:3]] == pytest.approx([0, 3], abs=1e-3)
    assert results.rows[3]["failure"] == "it cannot slide backwards" and "wall_s" not in results.rows[1]
    assert results.command.endswith("--one-process")
    assert json.loads(next(room.glob("out/runs/**/summary.json")).read_text())["notes"] == ["[input] spec.toml"]

    edit(room / "site/sliding/__init__.py", "import pathlib", "import os, pathlib")
    results, started = go(one_process=True, keep_old=True, pipelines=["mine_2"])
    assert started == 0 and results.rows[1]["older_code"]
    assert "| mine, voxels = 2 (older code) | 0 |" in (room / "out" / "mine.md").read_text()
    results, started = go(one_process=True, pipelines=["mine_2"])
    assert started == 1 and not results.rows[1]["older_code"] and results.rows[2]["failure"] == "not run"


def test_rows_are_added_case_by_case(room):
    write_case(room / "data" / "other")
    assert [row["failure"] for row in go(one_process=True, cases=["tube"])[0].rows] == ["not run"] * 2 + [""] * 2
    assert "| mine (1 of 2 cases) |" in (room / "out" / "mine.md").read_text()
    results, started = go(one_process=True, cases=["other"])
    assert (started, {row["failure"] for row in results.rows}) == (1, {""})


def test_labels_can_be_withheld_and_failed_checks_are_counted(room):
    edit(room / "mine.toml", ", labelled = false", "")
    with (room / "mine.toml").open("a") as suite:
        suite.write('pipelines.blind = { spec = "slide", unlabelled = true, set.analyses.wary = {} }\n')
    _, mine, blind = go(one_process=True)[0].rows
    assert (mine["flagged"], blind["flagged"], blind["failed_checks"]) == (None, 1, "labels")


def test_a_run_past_the_limit_is_stopped(room):
    (room / "site/sliding/slide.toml").write_text("stages.slide.sleep_s = 600")
    (room / "mine.toml").write_text(f"timeout_s = 0.2\n{SUITE}")
    assert go()[0].rows[1]["failure"] == "stopped at the suite's limit of 0.2 s"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"pipelines": ["mien"]}, "did you mean 'mine'"),
        ({"cases": ["tub"]}, "did you mean 'tube'"),
        ({"seeds": [3]}, "no seed '3'"),
        ({"baseline": "other"}, "no pipeline 'other'"),
    ],
)
def test_a_wrong_choice_is_refused(room, options, message):
    with pytest.raises(InputError, match=message):
        go(**options)


def test_a_folder_of_other_files_is_left_alone(room):
    with pytest.raises(InputError, match="not a benchmark's"):
        bench("mine.toml", data="data", out="data")
    assert [path.name for path in (room / "data").iterdir()] == ["tube"]
