"""Tables, figures and pages, from results whose values the test chooses."""

import json
import shutil
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from scipy import stats

import regcore
from regcore import CYCLE_PERCENT, Check, Findings, InputError, Picture, component
from regcore.cli import execute
from regcore_cohort import collect, exclude
from tests.cohort.people import table
from tests.core.toys import write_case

HOSTILE = "=<b>$\\frac$ & _x"
SIZES = {"007": 10.0, "b,1": 12.0, "c#?": 17.0, "=d": 20.0, "e": 26.0, "f": 41.0}
GROUPS = ["ill", "Ill ", "ill.", HOSTILE, HOSTILE, HOSTILE]
READINGS = ["9,5", "13", "NA", "18", "27", "36,25"]


@component
class Sized:
    size: float = 1.0

    def analyse(self, registration, context):
        wave = self.size * np.sin(np.pi * np.array(CYCLE_PERCENT) / 100)
        return Findings(
            measures={"size_ml": self.size},
            headline=["size_ml"],
            checks=[Check("too_large", self.size < 40, HOSTILE)],
            regional={"strain_percent": {f"segment_{number}": self.size + number for number in range(1, 17)}},
            curves={"strain_percent": {"segment_1": -wave, "global": wave}},
            meanings={"size_ml": "How large it is."},
            methods="It was sized.",
            thumbnail=Picture.from_array(np.zeros((4, 12), np.uint8)),
        )


regcore.registry().add("analysis", "toy-sized", Sized)


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    folder = tmp_path_factory.mktemp("results")
    image, _ = write_case(folder, 2)
    for name, size in SIZES.items():
        spec = {"stages": {"toy": {}}, "analyses": {"toy-sized": {"size": size}}}
        regcore.run(spec, image, out=folder / "study" / name)
    lines = ["id;Arm;mine", *map(";".join, zip(SIZES, GROUPS, READINGS, strict=True))]
    (folder / "columns.csv").write_text("\n".join(lines), encoding="utf-8")
    return folder


@pytest.fixture
def study(results, tmp_path):
    return Path(shutil.copytree(results, tmp_path / "copy")) / "study"


def test_groups_curves_and_agreement_have_the_right_values(study):
    options = ["--group", "arm", "--control", "ILL", "--agreement", "mine=size_ml", "--format", "svg,pdf,png"]
    assert execute(["collect", str(study), "--columns", str(study.parent / "columns.csv"), *options]) == 0
    sizes = np.array(list(SIZES.values()))
    truth = stats.ttest_ind(sizes[3:], sizes[:3], equal_var=False)
    groups = {(row["measure"], row["region"], row["group"]): row for row in table(study / "groups.csv")}
    assert len(groups) == 17 * 2
    for key, offset in {("size_ml", "global"): 0, ("strain_percent", "segment_5"): 5}.items():
        row = groups[*key, f"'{HOSTILE}"]
        found = [float(row[name]) for name in ("n", "flagged", "mean", "sd", "difference_low", "difference_high", "p")]
        moments = (sizes[3:].mean() + offset, sizes[3:].std(ddof=1))
        assert found == pytest.approx([3, 1, *moments, *truth.confidence_interval(), truth.pvalue], rel=1e-6)
    (peak,) = (row for row in table(study / "mean_curves.csv") if (row["group"], row["cycle_percent"]) == ("ill", "50"))
    assert (float(peak["mean"]), float(peak["sd"])) == pytest.approx((13, sizes[:3].std(ddof=1)))
    (agreement,) = table(study / "agreement.csv")
    assert (agreement["n"], float(agreement["bias"])) == ("5", pytest.approx((0.5 - 1 + 2 - 1 + 4.75) / 5))

    regional, curves = table(study / "regional.csv"), table(study / "curves.csv")
    assert (len(regional), len(curves)) == (6 * 17, 6 * 2 * len(CYCLE_PERCENT))
    assert {"id": "b,1", "region": "segment_3", "measure": "strain_percent", "value": "15"} in regional
    assert {
        "id": "'=d",
        "region": "global",
        "measure": "strain_percent",
        "cycle_percent": "50",
        "value": "20",
    } in curves
    dictionary = {row["name"]: row for row in table(study / "dictionary.csv")}
    assert (dictionary["size_ml"]["unit"], dictionary["size_ml"]["meaning"]) == ("ml", "How large it is.")
    for path in set(study.glob("*.csv")) - {study / "dictionary.csv"}:
        assert table(path)[0].keys() <= dictionary.keys()
    assert "It was sized." in (study / "methods.txt").read_text(encoding="utf-8")

    drawn = ("distributions", "curves", "bullseye-strain")
    expected = {f"{name}.{ending}" for name in (*drawn, "agreement-1") for ending in ("svg", "pdf", "png")}
    assert {path.name for path in (study / "figures").iterdir()} == expected
    for name in drawn:
        assert HOSTILE in ElementTree.parse(study / f"figures/{name}.svg").getroot().itertext()
    for name in ("cohort.html", "review.html"):
        page = (study / name).read_text(encoding="utf-8")
        assert "=&lt;b&gt;$" in page
        assert "=<b>" not in page
    assert page.index('src="./f/thumbnail.png"') < page.index('src="./c%23%3F/thumbnail.png"')

    (study / "figures/mine.svg").touch()
    collect(study, agreement={}, formats=[])
    assert not (study / "agreement.csv").exists()
    assert [path.name for path in (study / "figures").iterdir()] == ["mine.svg"]
    assert len(table(study / "groups.csv")) == len(groups)


def test_an_excluded_subject_is_counted_but_in_no_statistic(study):
    collect(study, formats=[])
    assert execute(["exclude", str(study), "=d", "f", "--reason", "-ve, poor"]) == 0
    statuses = collect(study)
    assert (statuses["=d"].status, statuses["=d"].reason) == ("excluded", "-ve, poor")
    assert {row["id"] for row in table(study / "regional.csv")} == {"007", "b,1", "c#?", "e"}
    assert {row["n"] for row in table(study / "groups.csv")} == {"4"}
    assert "2 were excluded (-ve, poor: 2)" in (study / "methods.txt").read_text(encoding="utf-8")
    assert exclude(study, "f", reason=None)["f"].ok
    with pytest.raises(InputError, match="no subject '7'"):
        exclude(study, "7", reason="x")
    (study / "excluded.csv").write_text("id,reason\n7,saved by a spreadsheet\n")
    with pytest.raises(InputError, match="did you mean '007'"):
        collect(study)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"group": "arn"}, "no column 'arn'; did you mean 'arm'"),
        ({"group": "arm", "control": "well"}, "'well' is no group"),
        ({"control": "ill"}, "needs --group"),
        ({"agreement": {"arm": "size_ml"}}, "the Arm of 007 is 'ill'"),
        ({"agreement": {"mine": "size"}, "formats": []}, "did you mean 'size_ml'"),
        ({"formats": ["tiff"]}, "no figure format 'tiff'"),
    ],
)
def test_what_cannot_be_made_says_why(study, options, message):
    with pytest.raises(InputError, match=message):
        collect(study, columns=study.parent / "columns.csv", **options)


def test_the_users_own_table_is_not_replaced(study):
    (study / "groups.csv").write_text("mine")
    with pytest.raises(InputError, match=r"groups\.csv that a batch must not replace"):
        collect(study)
    assert (study / "groups.csv").read_text() == "mine"


def test_a_batch_of_the_first_release_collects(tmp_path):
    stored = [path.parent for path in sorted(Path(__file__).parents[1].glob("core/stored/format-1/*/summary.json"))]
    for result in stored:
        shutil.copytree(result, tmp_path / result.name)
    (tmp_path / "batch.json").write_text(json.dumps({"format": "regcore-batch", "format_version": 1}))
    lines = ["id,status,reason,flags,site", *(f"{result.name},ok,,,x" for result in stored), "bad,failed,Doe.nii,,y"]
    (tmp_path / "results.csv").write_text("\n".join(lines))
    statuses = collect(tmp_path, group="site", formats=[])
    assert [own.status for own in statuses.values()] == ["ok"] * len(stored) + ["failed"]
    assert "Doe" not in (tmp_path / "results.csv").read_text(encoding="utf-8")
    pooled = {(row["id"], row["measure"]): float(row["value"]) for row in table(tmp_path / "regional.csv")}
    assert len(pooled) > len(stored)
    for (name, measure), value in pooled.items():
        assert value == pytest.approx(regcore.Result(tmp_path / name).measures[measure], rel=1e-6)
