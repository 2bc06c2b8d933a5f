import csv

import attrs
import numpy as np
import pytest
from hypothesis import given, strategies as st
from scipy import stats

from regcore import parse
from regcore_bench import Outcome
from regcore_bench.choosing import chosen, datasets_by_title, pipelines_by_title
from regcore_bench.datasets.ring import RingPair
from regcore_bench.metrics.landmarks import Landmarks
from regcore_bench.metrics.motion import MotionMetric
from regcore_bench.report.figures import figure_sections
from regcore_bench.report.files import write_files
from regcore_bench.report.intervals import interval, leads
from regcore_bench.report.sheet import Bold, mean_and_interval, number
from regcore_bench.report.tables import differences, sheets
from regcore_bench.report.targets import target_sheets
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
        ["No registration", "7.00 (-18.41, 32.41)"],
        ["ours", "3.00 (-16.06, 22.06)"],
        ["… over 2 seeds", "2 to 4"],
        ["peer", "4"],
        ["Theirs (quoted 1)", "2.5"],
    ]
    assert "Quoted 1: a paper." in sheet.notes


def test_differences_are_paired_by_case():
    assert differences(results())[0].rows[1] == ["ours", "-1.00 (-20.06, 18.06)"]
    assert differences(results(failure=NOT_RUN))[0].rows[1] == ["ours (1 of 2 cases)", "-2.50"]


@given(st.integers(2, 30), st.integers(0, 1000))
def test_intervals_and_leads_agree_with_scipy(count, seed):
    other, change = np.random.default_rng(seed).normal([[5], [0.4]], 1, (2, count))
    own = other + change
    assert interval(own.tolist()) == pytest.approx(tuple(stats.ttest_1samp(own, 0).confidence_interval()))
    low, high = stats.ttest_rel(own, other).confidence_interval()
    pair = dict(enumerate(own)), dict(enumerate(other))
    assert (leads(*pair, "higher"), leads(*pair, "lower"), leads(*pair, None)) == (low > 0, high < 0, False)


def six_cases(score, ours, peer, **known):
    trials = [
        Trial(dataset="ring", case=str(case), pipeline=name, seed=0, scores={score: value}, **known.get(name, {}))
        for name, values in {"none": [np.nan] * 6, "ours": ours, "peer": peer}.items()
        for case, value in enumerate(values)
    ]
    return attrs.evolve(results({"columns": {score: "Score"}}), trials=trials)


PEER = np.array([0.80, 0.86, 0.81, 0.87, 0.83, 0.85])
WOBBLE = np.array([1, -1, 1, -1, 1, -1])


@pytest.mark.parametrize(
    ("score", "ours", "bold"),
    [
        ("dice_wall", PEER + 0.008 + 0.016 * WOBBLE, []),
        ("dice_wall", PEER + 0.008 + 0.002 * WOBBLE, ["ours"]),  # though the two means' own intervals overlap
        ("dice_wall", np.append(PEER[:5] + 0.1, np.nan), []),  # it left a case out
        ("motion_error_mm", PEER + 0.1, ["peer"]),
        ("ejection_fraction_error", -PEER - 0.1, ["peer"]),
        ("unheard", PEER + 0.1, []),
    ],
)
def test_only_a_supported_lead_is_bold(score, ours, bold):
    made = six_cases(score, ours, PEER)
    assert [name for name, cell in sheets(made)[0].rows if isinstance(cell, Bold)] == bold
    assert isinstance(differences(made)[0].rows[0][1], Bold) == (bold == ["ours"])


def test_bold_reaches_the_files_and_targets_stay_out_of_the_markdown(tmp_path):
    made = six_cases("dice_wall", PEER + 0.1, PEER)
    write_files(
        attrs.evolve(made, suite=results({"columns": {"dice_wall": "D"}}, {"score": "x", "at_most": 1}).suite), tmp_path
    )
    markdown, page = ((tmp_path / f"s.{ending}").read_text() for ending in ("md", "html"))
    assert "| ours | **0.937 (0.907, 0.966)** |" in markdown and "<strong>0.937" in page
    assert "Targets" in page and "Targets" not in markdown


def test_flagged_and_refused_cases_are_counted():
    made = results(failure="it is no heart")
    flags = {"failed_checks": ("folds",), "scores": {"flagged": 1.0}}
    made.trials[:] = [attrs.evolve(t, **flags) if (t.pipeline, t.case) == ("ours", "a") else t for t in made.trials]
    sheet, failures = sheets(made)
    assert sheet.header == ["Method", "Error", "Flagged", "Refused or failed"]
    assert sheet.rows[1:] == [["ours", "–", "1 of 1", "1"], ["peer", "4", "–", "0"]]
    assert sheet.notes == ["Flagged in ours: folds (1)."]
    assert failures.rows[0] == ["ours", "b", "0", "it is no heart"]


def test_a_split_table_keeps_data_sets_apart():
    made = results({"datasets": ["ring", "other"], "split": True, "pipelines": ["peer"]})
    made.trials[:] = [attrs.evolve(t, dataset="other") if t.case == "b" else t for t in made.trials]
    assert [" ".join(row) for row in sheets(made)[0].rows] == [
        *("ring (n = 1) No registration 9", " peer 4"),
        *("other (n = 1) No registration 5", " peer 4"),
    ]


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
        ({"over": "sd", "at_most": 2}, "1.41 to 2.83", "no"),
        ({"over": "each", "minus": "peer", "at_most": 0}, "-3 to 2", "no"),
        ({"over": "seeds", "at_most": 2}, "1 to 3", "no"),
        ({"score": "wall_s", "faster_than": "peer", "at_least": 10}, "10", "yes"),
        ({"score": "unheard", "at_most": 1}, "–", "–"),
    ],
)
def test_a_target_has_to_hold_for_every_seed(bound, measured, met):
    assert target_sheets(results(bound={"score": "error"} | bound))[0].rows[0][-2:] == [measured, met]


@pytest.mark.parametrize(("failure", "met"), [(NOT_RUN, NOT_RUN), ("it broke", "no: a run failed")])
def test_missing_runs_never_meet_a_target(failure, met):
    assert target_sheets(results(bound={"score": "error", "at_most": 99}, failure=failure))[0].rows[0][-1] == met


def test_a_target_may_leave_out_the_cases_that_its_score_does_not_apply_to():
    for where_scored, met in ((False, "–"), (True, "yes")):
        made = results(bound={"score": "error", "at_most": 99, "where_scored": where_scored})
        made.trials[:] = [attrs.evolve(t, scores={}) if t.case == "b" else t for t in made.trials]
        assert target_sheets(made)[0].rows[0][-1] == met


def test_a_target_with_seeds_to_come_is_met_only_so_far():
    partly = results(bound={"score": "error", "at_most": 3})
    partly.trials[:] = [attrs.evolve(t, scores={}, failure=NOT_RUN) if t.seed == 1 else t for t in partly.trials]
    assert target_sheets(partly)[0].rows[0][-2:] == ["2", "so far"]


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


@pytest.mark.parametrize(
    ("score", "values", "sign", "expected"),
    [
        ("dice_wall", [0.9, 0.98], False, "0.940 (0.432, 1.000)"),
        ("landmark_es_mm", [1, 3], False, "2.00 (0, 14.71)"),
        ("weak_sector_found_percent", [0, 100], False, "50.0 (0, 100.0)"),
        ("dice_wall", [0.1, 0.3], True, "+0.200 (-1.000, 1.000)"),
        ("landmark_es_mm", [1, 3], True, "+2.00 (-10.71, 14.71)"),
    ],
)
def test_an_interval_stays_within_its_measures_range(score, values, sign, expected):
    assert mean_and_interval(values, score, sign=sign) == expected


def test_cases_and_pipelines_are_chosen_as_the_tables_print_them():
    suite = results(title="Ours, tuned [1]").suite
    known = ["ring", "a", "b"]
    for printed in ("T", "t (n = 2)", "ring (n = 2)", "r*"):
        assert chosen("case", [printed], known, datasets_by_title(suite)) == {"ring"}
    printed = ["Ours, tuned [1] (1 of 2 cases, older code)", "No registration"]
    assert chosen("pipeline", printed, ["none", "ours", "peer"], pipelines_by_title(suite)) == {"ours", "none"}
