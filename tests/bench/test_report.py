import csv

import attrs
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from regcore import parse
from regcore_bench import Outcome
from regcore_bench.datasets.simulated import RingPair
from regcore_bench.metrics.deformation import MotionMetric
from regcore_bench.metrics.landmarks import Landmarks
from regcore_bench.report.figures import figure_sections
from regcore_bench.report.files import write_files
from regcore_bench.report.sheet import number
from regcore_bench.report.tables import differences, sheets
from regcore_bench.results import NOT_RUN, Results, Trial
from regcore_bench.suite import Suite
from tests.bench.cases import write_case

ERRORS = {"none": {"a": [9], "b": [5]}, "ours": {"a": [1, 2], "b": [3, 6]}, "peer": {"a": [4], "b": [4]}}
SECONDS = {"none": {}, "ours": {"wall_s": 2.0, "registration_s": 1.0}, "peer": {"wall_s": 30.0, "registration_s": 20.0}}


def results(table=None, bound=None, failure="", title="", details=None):
    suite = {
        "datasets": {"ring": {}},
        "pipelines": {"ours": {"spec": "", "title": title}, "peer": {"spec": ""}},
        "metrics": {},
        "baseline": "peer",
        "tables": {"t": {"title": "T", "datasets": ["ring"], "columns": {"error": "Error"}} | (table or {})},
        "targets": [{"pipeline": "ours", "datasets": ["ring"], "bounds": [{"text": "", **bound}] if bound else []}],
    }
    trials = []
    for pipeline, cases in ERRORS.items():
        for case, errors in cases.items():
            for seed, error in enumerate(errors):
                known = {"scores": {"error": float(error)} | SECONDS[pipeline], "details": details or {}}
                known = {"failure": failure} if failure and (pipeline, case) == ("ours", "b") else known
                trials.append(Trial(dataset="ring", case=case, pipeline=pipeline, seed=seed, **known))
    return Results(name="s", suite=parse(Suite, suite), trials=trials, command="", threads=1, device="cpu")


def test_means_give_the_spread_over_cases_and_over_seeds():
    quoted = {"quoted": [{"source": "a paper.", "rows": {"Theirs": {"error": "2.5"}}}]}
    (sheet,) = sheets(results(quoted))
    assert sheet.rows == [
        ["No registration", "7.00 ± 2.83"],
        ["ours", "3.00 ± 2.12"],
        ["… over 2 seeds", "2 to 4"],
        ["peer", "4"],
        ["Theirs (quoted 1)", "2.5"],
    ]
    assert "Quoted 1: a paper." in sheet.notes


def test_differences_are_paired_by_case():
    assert differences(results())[0].rows == [["No registration", "+3.00 ± 2.83"], ["ours", "-1.00 ± 2.12"]]
    assert differences(results(failure=NOT_RUN))[0].rows[1] == ["ours (2 of 4 runs)", "-2.50"]


def test_cases_keep_a_row_without_registration():
    assert sheets(results({"view": "cases", "pipelines": ["ours"]}))[0].rows == [
        ["No registration", "9", "5"],
        ["ours", "1.50", "4.50"],
    ]
    growth = sheets(results({"view": "growth", "columns": {"error": "Error", "wall_s": "s"}}))[0]
    assert growth.rows[4] == ["b", "ours", "4.50", "2 (×1.0)"]


@pytest.mark.parametrize(
    ("bound", "measured", "met"),
    [
        ({"at_most": 4}, "2 to 4", "yes"),
        ({"at_most": 3.5}, "2 to 4", "no"),
        ({"over": "sum", "at_least": 4}, "4 to 8", "yes"),
        ({"over": "each", "minus": "peer", "at_most": 0}, "-3 to 2", "no"),
        ({"over": "seeds", "at_most": 2}, "1 to 3", "no"),
        ({"score": "wall_s", "faster_than": "peer", "at_least": 10}, "10", "yes"),
        ({"score": "unheard", "at_most": 1}, "–", "–"),
    ],
)
def test_a_target_has_to_hold_for_every_seed(bound, measured, met):
    assert sheets(results(bound={"score": "error"} | bound))[0].rows[0][-2:] == [measured, met]


@pytest.mark.parametrize(("failure", "met"), [(NOT_RUN, NOT_RUN), ("it broke", "no: a run failed")])
def test_missing_runs_never_meet_a_target(failure, met):
    assert sheets(results(bound={"score": "error", "at_most": 99}, failure=failure))[0].rows[0][-1] == met


def test_a_target_with_seeds_to_come_is_met_only_so_far():
    partly = results(bound={"score": "error", "at_most": 3})
    partly.trials[:] = [attrs.evolve(t, scores={}, failure=NOT_RUN) if t.seed == 1 else t for t in partly.trials]
    assert sheets(partly)[0].rows[0][-2:] == ["2", "so far"]


@given(st.floats(1e-4, 1e6), st.sampled_from([-1, 1]))
def test_a_written_number_is_close_to_its_value(size, sign):
    assert float(number(sign * size)) == pytest.approx(sign * size, rel=0.051)


def test_users_text_stays_text(tmp_path):
    write_files(results(title="<script>|$x_$", failure="=1+1", details={"landmark_errors": np.ones(3)}), tmp_path)
    assert "&lt;script&gt;|" in (tmp_path / "s.html").read_text()
    assert r"| \<script>\|" in (tmp_path / "s.md").read_text()
    assert {row["failure"] for row in csv.DictReader((tmp_path / "s.csv").read_text().splitlines())} == {"", "'=1+1"}


def test_every_kind_of_figure_is_drawn(tmp_path):
    scores = Landmarks().score(Outcome(write_case(tmp_path))) | MotionMetric().score(
        Outcome(*RingPair().cases(None, tmp_path))
    )
    scores |= {"radial_curve": np.arange(5.0), "radial_samples": np.arange(9.0), "helix_map": np.eye(4)}
    drawn = results(details={name: value for name, value in scores.items() if np.ndim(value)})
    drawn.trials[:] = [trial for trial in drawn.trials if trial.case == "a"]
    (section,) = figure_sections(drawn)
    assert len({picture.data for picture in section.items}) == 7
