"""The methods paragraph says what each component did in this run."""

import pytest

import regcore
from regcore import Findings, component
from tests.core.toys import Preset, write_case


@component
class Speaking(Preset):
    says: str = "A toy moved them (Toy 2020)."

    def solve(self, series, earlier, context):
        context.method(self.says)
        return Preset.solve(self, series, earlier, context)


@component
class Worded(Speaking):
    in_words = "a worded toy (Word 2021)"


@component
class Telling:
    says: str = "It was told."

    def analyse(self, registration, context):
        context.method(self.says)
        return Findings()


regcore.registry().add("solver", "toy-speaking", Speaking)
regcore.registry().add("solver", "toy-worded", Worded)
regcore.registry().add("analysis", "toy-telling", Telling)


@pytest.fixture
def methods(tmp_path):
    image, _ = write_case(tmp_path, 2)

    def of(spec, **options):
        result = regcore.run(spec, image, out=tmp_path / "out", overwrite=True, **options)
        return result.summary["methods"].partition("). ")[2].replace(RESAMPLED, "")

    return of


RESAMPLED = " The original frames were resampled once, by linear interpolation."


@pytest.mark.parametrize(
    ("stages", "expected"),
    [
        ({"toy": {}}, "The frames were registered by the solver “toy”."),
        ({"toy-speaking": {}}, "A toy moved them (Toy 2020)."),
        ({"toy-worded": {}}, "The frames were registered by a worded toy (Word 2021). A toy moved them (Toy 2020)."),
        (
            {"toy-speaking": {}, "toy-worded": {"says": ""}, "toy": {}},
            "A toy moved them (Toy 2020). The frames were then registered by the solver “toy”.",
        ),
    ],
)
def test_a_stage_speaks_or_is_named_or_takes_no_part(methods, stages, expected):
    assert methods({"stages": stages}) == expected


def test_a_segmenter_is_named_only_if_it_found_something(methods):
    spec = {"stages": {"toy": {}}, "segmenter": {"use": "toy-threshold"}}
    assert methods(spec).startswith("Structures were outlined automatically by the segmenter “toy-threshold”.")
    assert "outlined" not in methods(spec, overrides={"segmenter.level": 1e6})


def test_analyze_keeps_the_registration_and_renews_the_rest(methods, tmp_path):
    spec = {"stages": {"toy-speaking": {}}, "analyses": {"toy-telling": {}}}
    assert methods(spec) == "A toy moved them (Toy 2020). It was told."
    labels, told = tmp_path / "labels.nii.gz", {"analyses.toy-telling.says": "It was told anew."}
    again = regcore.analyze(tmp_path / "out", labels=labels, overrides=told).summary["methods"]
    assert f"(Toy 2020).{RESAMPLED} A reader drew or corrected the labels. A reader set toy-telling.says." in again
    assert again.endswith("and the registration was kept. It was told anew.")
    assert "Labels were supplied" not in again  # the registration saw none
    rerun = methods(spec)
    assert rerun.startswith("Labels were supplied for 1 of the")
    assert "A reader drew" in rerun
    assert "registration was kept" not in rerun


def test_a_presets_paragraph_follows_its_parts(methods):
    quick = {"stages.search": False, "stages.affine.steps": 1, "stages.deform.steps": 1}
    whole = methods("pair", overrides=quick | {"stages.deform.loss": "l1"})
    assert whole.startswith("The frames were registered by an affine map, fitted to the images by normalised mutual")
    assert "velocity (Arsigny et al. 2006), fitted to the images by their mean absolute difference with a" in whole
    assert "rigid" not in whole
    assert "spline" not in methods("pair", overrides=quick | {"stages.deform": False})


@pytest.mark.parametrize("name", ["corrected", "wall-found"])
def test_a_released_result_that_is_measured_again_names_its_network_once(released, name):
    regcore.analyze(released / name)
    again = regcore.analyze(released / name).summary["methods"]
    assert again.count("a U-Net") == 1
    assert "ong-axis" not in again
