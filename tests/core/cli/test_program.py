import tomllib

import pytest

from regcore.cli import execute
from tests.core.test_plugins import OFFER, install, program
from tests.core.toys import write_case


def test_a_plugins_shortcut_sets_its_key_as_text(tmp_path):
    install(tmp_path, "titler", OFFER.format("shortcut", "my-title", "description"))
    (tmp_path / "spec.toml").write_text('[stages.optimiser]\nmodel = "translation"\nloss = "l1"\nsteps = 1')
    title = '7 "a\\b"'
    ran = program(
        tmp_path, "run", tmp_path / "spec.toml", write_case(tmp_path)[0], "--out", tmp_path / "a", "--my-title", title
    )
    assert ran.returncode == 0, ran.stderr
    assert tomllib.loads((tmp_path / "a/spec.toml").read_text("utf-8"))["description"] == title


@pytest.mark.parametrize("command", ["run", "batch"])
def test_the_documented_shortcuts_are_offered(capsys, command):
    assert execute([command, "--help"]) == 0
    assert {"--series", "--sequence", "--segments"} <= set(capsys.readouterr().out.split())


def test_output_survives_a_windows_console(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "cp1252")
    (tmp_path / "spec.toml").write_text('description = "φ"', "utf-16")
    shown = program(tmp_path, "show", tmp_path / "spec.toml")
    assert tomllib.loads(shown.stdout)["description"] == "φ"
