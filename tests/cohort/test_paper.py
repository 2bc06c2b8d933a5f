"""What goes into a paper: the measures that are pooled, the baseline table, outliers, methods and the user's edits."""

import shutil

import numpy as np
import pytest
from scipy import stats

import regcore
from regcore import Findings, InputError, component
from regcore.cli import execute
from regcore_cohort import collect, exclude
from regcore_cohort.formatting import writer
from regcore_cohort.methods import of_results
from tests.cohort.people import files_with, results, scan, table

VOLUMES = {"well": [140, 150, 145, 155, 148, 152, 143, 290], "dilated": [280, 310, 295], "thick": [99.5, 120, 104]}
AGES = [40, 45, 50, 55, 60, 65, 70, 75, 58, 61, "NA", 30, 35, 43]


@component
class Heart:
    volume: float = 1.0

    def analyse(self, registration, context):
        return Findings(
            measures={
                "volume_ml": self.volume,
                "rate_per_s": self.volume / 100,
                "twist_deg": self.volume / 10,
                "mass_g": np.nan if self.volume == 140 else self.volume,
                "never_mm": np.nan,
                "last_frame": 2,
                "interval_low_volume_ml": self.volume - 5,
                "mirrored": self.volume == 145,
            },
            headline=["volume_ml", "never_mm", "last_frame", "twist_deg"],
            regional={"twist_deg": {"segment_1": self.volume}},
            meanings={"rate_per_s": "How fast.", "twist_deg": "How far round."},
            no_statistics=["twist_deg"],
            alike_in_cohort={"mirrored": "Turn it over."},
        )


regcore.registry().add("analysis", "toy-heart", Heart)


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    root, lines = tmp_path_factory.mktemp("paper"), ["id,arm,age,sex,empty"]
    for number, (arm, volume) in enumerate((arm, volume) for arm, own in VOLUMES.items() for volume in own):
        scan(root / "cine.nii", number)
        spec = {"stages": {"toy": {}}, "analyses": {"toy-heart": {"volume": float(volume)}}}
        regcore.run(spec, root / "cine.nii", out=root / f"study/s{number:02}")
        lines.append(f"s{number:02},{arm},{AGES[number]},{'Fm'[number % 2] if number else 'f'},")
    (root / "columns.csv").write_text("\n".join(lines))
    collect(root / "study", columns=root / "columns.csv", group="arm")
    return root / "study"


@pytest.fixture
def out(made, tmp_path):
    return shutil.copytree(made, tmp_path / "study")


def test_every_global_measure_is_listed_and_only_true_ones_are_compared(made):
    measures = ["volume_ml", "twist_deg", "rate_per_s", "mass_g", "mirrored", "interval_low_volume_ml"]
    assert list(results(made)["s00"]) == ["id", "status", "reason", "flags", *measures, "arm", "age", "sex"]
    compared = {row["measure"]: row for row in table(made / "groups.csv") if row["group"] == "well"}
    assert {name: row["n"] for name, row in compared.items()} == {"volume_ml": "8", "rate_per_s": "8", "mass_g": "7"}
    assert float(compared["volume_ml"]["overall_p"]) < 0.001
    meanings = {row["name"]: row["meaning"] for row in table(made / "dictionary.csv")}
    assert meanings["rate_per_s"] == "How fast."
    assert "in no statistic" in meanings["twist_deg"]
    assert "lower end of the subject's own interval of volume_ml" in meanings["interval_low_volume_ml"]
    assert "twist" not in (made / "cohort.html").read_text("utf-8")


def test_measures_chooses_what_is_shown(out):
    assert execute(["collect", str(out), "--measures", "MASS*, rate_per_s"]) == 0
    collect(out)
    assert [row["variable"] for row in table(out / "baseline.csv")][3:] == ["mass (g)", "rate (1/s)"]
    assert "volume" not in (out / "figures/distributions.svg").read_text("utf-8")
    for name, message in (("volum_ml", "did you mean 'volume_ml'"), ("twist_deg", "too unsure")):
        with pytest.raises(InputError, match=message):
            collect(out, measures=[name])
    assert table(out / "baseline.csv")[-1]["variable"] == "volume (ml)"


def test_the_baseline_table_has_the_users_columns_and_a_test_over_all_groups(out):
    age, female, male, volume = (list(row.values()) for row in table(out / "baseline.csv"))
    assert age[:4] + age[5:] == [
        "age",
        "57.5 ± 12.2",
        "59.5 ± 2.1 (n = 2)",
        "36.0 ± 6.6",
        "Welch's analysis of variance",
    ]
    assert (female[:4], male[:4]) == (
        ["sex: f", "4 (50%)", "2 (67%)", "1 (33%)"],
        ["sex: m", "4 (50%)", "1 (33%)", "2 (67%)"],
    )
    assert volume[:5] == ["volume (ml)", "165 ± 51", "295 ± 15", "108 ± 11", "< 0.001"]
    assert "The control group is “well”, as it comes first. To choose" in (out / "cohort.html").read_text("utf-8")
    exclude(out, "s08", "s09", "s10", reason="moved")
    collect(out, group="sex")
    (age,) = (row for row in table(out / "baseline.csv") if row["variable"] == "age")
    expected = stats.ttest_ind([40, 50, 60, 70, 35], [45, 55, 65, 75, 30, 43], equal_var=False).pvalue
    assert (age["f (n = 5)"], age["p"], age["test"]) == ("51.0 ± 14.3", f"{expected:.3f}", "Welch's t test")


@pytest.mark.parametrize(
    ("measure", "values", "expected"),
    [
        ("strain_percent", (-17.25, 2.04), ["−17.2", "2.0"]),
        ("md_mm2_s", (0.00111, 0.00004), ["0.00111", "0.00004"]),
        ("count", (3.0, 1.5), ["3.00", "1.50"]),
        ("tiny", (4.5e-5, 1e-6), ["0.0000450", "0.0000010"]),
    ],
)
def test_decimals_are_alike_within_a_cell(measure, values, expected):
    assert list(map(writer(measure, *values), values)) == expected


def test_a_subject_is_an_outlier_in_their_own_group_alone_and_flagged_if_unlike_the_cohort(made):
    page = (made / "review.html").read_text("utf-8")
    assert page.count("(median") == 1
    assert "volume (ml) is 290 (median in well 149)" in page
    assert {name: row["flags"] for name, row in results(made).items() if row["flags"]} == {
        "s02": "mirrored_unlike_cohort"
    }
    assert "its mirrored is True, unlike that of 13 of 14 subjects. Turn it over." in page


def test_the_results_methods_become_one_paragraph_that_counts_the_exceptions():
    def text(lost, edited=""):
        return f"Made by 0.3.0 (Doe et al. 2018). {edited}Loss cost {lost} of the 63 images. It ended."

    assert of_results([text(0), text(3, "A reader drew. "), text(1)]) == (
        "Made by 0.3.0 (Doe et al. 2018). A reader drew (in 1 of the 3 subjects). "
        "Loss cost 0 to 3 of the 63 images. It ended."
    )


def test_files_that_the_user_edited_are_kept_and_no_format_deletes_another(out, caplog):
    edited = ("methods.txt", "results.csv", "figures/distributions.svg")
    for round in ("first", "second"):
        for name in edited:
            (out / name).write_text(f"my {round} words")
        exclude(out, "s00", reason=round)
    assert sorted(files_with(out, "my first words")) == [
        "kept-distributions.svg",
        "kept-methods.txt",
        "kept-results.csv",
    ]
    assert len(files_with(out, "my second words")) == 3
    assert "kept-methods.txt" in caplog.text
    assert "(second: 1)" in (out / "methods.txt").read_text("utf-8")
    before = {path.name for path in out.rglob("*")}
    collect(out, formats=["png"], measures=["mass_g"])
    assert {path.name for path in out.rglob("*")} == before | {"distributions.png"}
    assert "mass" in (out / "figures/distributions.svg").read_text("utf-8")
