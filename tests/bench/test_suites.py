import re

import pytest

from regcore import InputError, load_spec, registry
from regcore_bench.loading import load_suite


def extended(tmp_path, text, parent="cine"):
    (tmp_path / "mine.toml").write_text(f'extends = "{parent}"\n{text}')
    return load_suite(tmp_path / "mine.toml")


@pytest.mark.parametrize("name", [entry.name for entry in registry().entries("suite")])
def test_every_pipeline_of_a_suite_is_valid_and_differs_from_the_others(name):
    pipelines = load_suite(name).pipelines.values()
    runs = [
        (load_spec(one.spec, one.set).to_toml(), one.gradients, one.two_frames, one.unlabelled) for one in pipelines
    ]
    assert len(set(runs)) == len(runs) > 1


def test_one_line_adds_a_pipeline_and_its_file_lies_beside_the_suite(tmp_path):
    suite = extended(tmp_path, 'pipelines.mine = "specs/mine.toml"', "quick")
    assert suite.pipelines["mine"].spec == str(tmp_path / "specs" / "mine.toml")
    assert "cine" in suite.pipelines


def test_a_sweep_is_a_row_for_each_combination(tmp_path):
    sweep = 'pipelines.dtcmr.sweep = { reference = [0, "first"], "interpolation" = ["linear", "cubic"] }'
    suite = extended(tmp_path, sweep, "dtcmr")
    rows = [name for name in suite.pipelines if name.startswith("dtcmr_")]
    assert rows == ["dtcmr_0_linear", "dtcmr_0_cubic", "dtcmr_first_linear", "dtcmr_first_cubic"]
    row = suite.pipelines["dtcmr_0_linear"]
    spec = load_spec(row.spec, row.set)
    assert (row.title, spec.reference, spec.interpolation) == (
        "dtcmr, reference = 0, interpolation = linear",
        0,
        "linear",
    )
    assert set(rows) <= set(suite.tables["hard"].pipelines) & {target.pipeline for target in suite.targets}


@pytest.mark.parametrize("name", ["cine", "acdc", "mapping", "dtcmr"])
def test_peers_run_without_our_segmenter(name):
    peers = [one for one in load_suite(name).pipelines.values() if re.search("elastix|ants|demons", one.spec)]
    assert peers and all(load_spec(one.spec, one.set).segmenter is None for one in peers)


def test_a_removed_entry_is_mentioned_nowhere(tmp_path):
    suite = extended(tmp_path, "pipelines.elastix = false\npipelines.warppinn = false\ndatasets.acdc = false")
    assert suite.baseline == "none"
    assert suite.pipelines["elastix-pair"].datasets == ("sunnybrook",)
    assert {bound.faster_than for target in suite.targets for bound in target.bounds} == {None, "ants", "demons"}
    assert "warppinn" not in {target.pipeline for target in suite.targets}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("metrics.landmark = {}", "did you mean 'landmarks'"),
        ('pipelines.mine = { spec = "cine", datasets = ["acd"] }', "did you mean 'acdc'"),
        ('pipelines."../mine" = "cine"', "cannot be used"),
        ('datasets.clinical.hearts."../up" = {}', "is no name"),
        ("pipelines.cine.sweep.interpolation = 3", "a list of the values"),
        ("pipelines.cine.sweep.reference = [1, 1]", "values must differ"),
        ("pipelines.cine-unlabelled.labels = true", "only one of"),
        ('tables.acdc.sd = ["dice_wal"]', "did you mean 'dice_wall'"),
        ("seeds = []", "at least one"),
        ("pipelines = 3", "expected a table"),
        ('datasets.acdc.pattern = "/cine/*"', "within --data"),
    ],
)
def test_faults_are_named(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        extended(tmp_path, text)
