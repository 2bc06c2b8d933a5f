import tomllib
from pathlib import Path

import jsonschema
import numpy as np
import pytest
from hypothesis import given, settings, strategies as st

from regcore import InputError, load_spec, parse_settings, registry
from regcore_standard.schema import json_schema
from tests.core.toys import SPEC

PRESETS = [entry for entry in registry().entries("preset") if entry.package == "regcore-imaging"]


def test_all_faults_come_together_with_places_and_suggestions():
    stages = {"a": {"use": "toy", "stpes": 1, "rate": 2, "mode": "plian", "loss": "hubr"}, "b": {"use": "tyo"}}
    with pytest.raises(InputError) as caught:
        load_spec({"referense": 1, "stages": stages})
    assert caught.value.problems == (
        "referense: unknown key; did you mean 'reference'?",
        "stages.a.stpes: unknown key; did you mean 'steps'?",
        "stages.a.rate: must be at most 1, not 2",
        """stages.a.mode: expected "plain" or "interrupt" or "diverge", not 'plian'; did you mean 'plain'?""",
        "stages.a.loss: no loss is named 'hubr'; did you mean 'huber'?",
        "stages.b: no solver is named 'tyo'; did you mean 'toy'?",
    )


@pytest.mark.parametrize(
    ("key", "value"),
    [("noisy", "false"), ("noisy", 1), ("steps", 3.7), ("steps", True), ("rate", "0.1"), ("rate", float("nan"))],
)
def test_nothing_is_coerced(key, value):
    with pytest.raises(InputError, match=f"stages.toy.{key}: expected"):
        load_spec(SPEC, {f"stages.toy.{key}": value})


def test_paths_are_relative_to_the_file_that_names_them(tmp_path, monkeypatch):
    (tmp_path / "base").mkdir()
    (tmp_path / "base/w.bin").touch()
    (tmp_path / "here.bin").touch()
    (tmp_path / "base/base.toml").write_text('[stages.toy]\nweights = "w.bin"\nsteps = 7\nrate = 0.5')
    (tmp_path / "mine.toml").write_text('\ufeffextends = "base/base.toml"\r\nstages.toy.steps = 9', "utf-8")
    toy = load_spec(tmp_path / "mine.toml").stages["toy"]
    assert (toy.weights, toy.steps, toy.rate) == (tmp_path / "base/w.bin", 9, 0.5)
    monkeypatch.chdir(tmp_path)
    changed = load_spec("base/base.toml", parse_settings(["stages.toy.weights=here.bin", "stages.toy.levels=[4, 1]"]))
    assert (changed.stages["toy"].weights, changed.stages["toy"].levels) == (tmp_path / "here.bin", (4, 1))


def test_another_component_starts_afresh_and_false_removes_one():
    base = {**SPEC, "stages": {"toy": {"loss": {"use": "nmi", "bins": 8}}}}
    assert load_spec(base, {"stages.toy.loss.use": "nmi"}).stages["toy"].loss.bins == 8
    assert not hasattr(load_spec(base, {"stages.toy.loss.use": "l1"}).stages["toy"].loss, "bins")
    assert load_spec(base, {"analyses.toy-count": False}).analyses == {}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('extnds = "cine"', "did you mean 'extends'"),
        ('extends = "a.toml"', "extends itself"),
        ("x = ", "not valid TOML"),
        ('extends = "cnie"', "mean 'cine'"),
    ],
)
def test_a_faulty_file_is_explained(tmp_path, text, message):
    (tmp_path / "a.toml").write_text(text)
    with pytest.raises(InputError, match=message):
        load_spec(tmp_path / "a.toml")


@given(st.floats(-1, 1), st.lists(st.integers(1, 99)), st.text(st.characters(codec="utf-8")))
def test_a_resolved_spec_reads_back(rate, levels, text):
    spec = load_spec(SPEC, {"stages.toy.rate": rate, "stages.toy.levels": levels, "description": text})
    assert load_spec(tomllib.loads(spec.to_toml())) == spec


def test_a_plugin_upgrades_the_options_that_its_component_once_had(monkeypatch):
    def upgrade(options):
        percent = options.pop("rate_percent", None)
        return options if percent is None else {"rate": percent / 100, **options}

    monkeypatch.setattr(registry(), "_claims", dict(registry()._claims))
    registry().add("upgrade", "solver:toy", upgrade)
    stored = {"stages": {"a": {"use": "per-slice", "stages": {"toy": {"rate_percent": 5}}}}}
    assert load_spec(stored).stages["a"].stages["toy"].rate == 0.05
    with pytest.raises(InputError, match="rate: must be at most 1"):
        load_spec(stored, {"stages.a.stages.toy.rate_percent": 500})


def test_overrides_may_be_dotted_or_nested():
    expected = load_spec(SPEC, {"stages.toy.steps": 9})
    assert expected.stages["toy"].steps == 9
    for overrides in ({"stages": {"toy": {"steps": np.int64(9)}}}, {"stages.toy": {"steps": 9}}):
        assert load_spec(SPEC, overrides) == expected
    assert load_spec(SPEC | {"stages.toy.steps": 9}) == expected


_WORDS = st.sampled_from(
    "stages toy toy steps rate loss use weights levels labels analyses extends reference readers nmi ~x é".split()  # noqa: SIM905
)
_KEYS = st.lists(_WORDS, min_size=1, max_size=4).map(".".join) | st.integers() | st.none()
_ODD = st.sampled_from([10**400, 1e300, "x" * 5000, "\0", {1}, object(), int, np.ones((2, 2)), Path("absent"), b"x"])
_VALUES = st.recursive(
    _WORDS | _ODD | st.none() | st.booleans() | st.floats() | st.integers(),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(_KEYS, inner, max_size=2),
    max_leaves=3,
)
_PLACES = st.sampled_from([f"stages.toy.{name}" for name in ("steps", "rate", "loss", "weights", "levels", "mode")])


@settings(max_examples=300)
@given(st.dictionaries(_KEYS | _PLACES, _VALUES, max_size=2) | _VALUES)
def test_any_override_gives_a_spec_that_can_be_stored_or_a_message(overrides):
    try:
        spec = load_spec(SPEC, overrides)
    except InputError:
        return
    assert load_spec(tomllib.loads(spec.to_toml())) == spec


@pytest.fixture(scope="module")
def validator():
    schema = json_schema()
    jsonschema.Draft7Validator.check_schema(schema)
    return jsonschema.Draft7Validator(schema)


@pytest.mark.parametrize("preset", PRESETS, ids=lambda entry: entry.name)
def test_every_preset_is_valid_by_the_parser_and_by_the_schema(preset, validator):
    spec = load_spec(preset.name)
    assert load_spec(tomllib.loads(spec.to_toml())) == spec
    validator.validate(tomllib.loads(spec.to_toml()))
    validator.validate(tomllib.loads(Path(preset.target).read_text("utf-8")))


def test_the_schema_rejects_a_misspelt_option(validator):
    assert not validator.is_valid({"stages": {"a": {"use": "toy", "stpes": 3}}})
