"""Strangers' plugins, found through real entry points by the real program."""

import ast
import os
import subprocess
import sys
from pathlib import Path

import pytest

import regcore
from regcore.cli import execute
from tests.core.toys import write_case

ROOT = Path(__file__).parents[2]
OFFER = """
from regcore import Entry, hookimpl
@hookimpl
def regcore_entries():
    return [Entry({!r}, {!r}, {!r}, "a stranger's")]
"""


def install(site, name, source):
    record = site / f"{name}-1.0.dist-info"
    record.mkdir(parents=True)
    (record / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n")
    (record / "entry_points.txt").write_text(f"[regcore]\n{name} = {name}\n")
    (site / f"{name}.py").write_text(source)


def program(site, *arguments, python=()):
    path = os.pathsep.join([str(site), os.environ.get("PYTHONPATH", "")])
    command = [sys.executable, *python, "-m", "regcore", *map(str, arguments)]
    return subprocess.run(command, env=os.environ | {"PYTHONPATH": path}, capture_output=True, text=True)


def test_faulty_plugins_are_named_and_the_rest_work(tmp_path):
    install(tmp_path, "broken", "import absent_module")
    install(tmp_path, "future", "REGCORE_API = 99" + OFFER.format("loss", "new", "x:Y"))
    install(tmp_path, "rival", OFFER.format("loss", "huber", "x:Y"))
    install(tmp_path, "hollow", OFFER.format("reader", "hollow", "x:Y"))
    listed = program(tmp_path, "list")
    assert listed.returncode == 0
    assert "translation" in listed.stdout
    assert "plugin 'broken' of broken was left out: ModuleNotFoundError" in listed.stderr
    assert "made for plugin API 99 and this regcore has API 1" in listed.stderr
    (clash,) = (line for line in listed.stderr.splitlines() if "loss 'huber' is claimed by both" in line)
    assert "rival" in clash and "regcore-imaging" in clash
    (tmp_path / "spec.toml").write_text('[stages.optimiser]\nmodel = "translation"\nloss = "l1"\nsteps = 2')
    ran = program(tmp_path, "run", tmp_path / "spec.toml", write_case(tmp_path)[0], "--out", tmp_path / "a")
    assert ran.returncode == 0, ran.stderr


def test_a_plugin_adds_a_name_to_regcore_and_may_import_anothers(tmp_path):
    source = "from regcore import CohortFigure\nANSWER = 42" + OFFER.format("python", "answer", "giver:ANSWER")
    install(tmp_path, "giver", source)
    code = """if True:
        import giver, regcore
        from regcore import *
        assert not regcore.registry().problems, regcore.registry().problems
        assert answer == 42 and "answer" in dir(regcore) and not hasattr(regcore, "question")
    """
    done = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_a_result_names_the_package_that_it_lacks(tmp_path):
    model = """
import torch
from regcore import Field, component
class Drifting(Field):
    def __init__(self, model, domain):
        super().__init__(model, domain)
        self.speed = torch.nn.Parameter(torch.zeros(domain.grid.ndim))
    def displacement(self, local, frames):
        return frames[:, None, None] * self.speed + 0 * local
@component
class Drift:
    def build(self, domain):
        return Drifting(self, domain)
"""
    install(tmp_path, "drifter", model + OFFER.format("model", "drift", "drifter:Drift"))
    (tmp_path / "spec.toml").write_text('[stages.optimiser]\nmodel = "drift"\nloss = "l2"\nsteps = 2')
    ran = program(tmp_path, "run", tmp_path / "spec.toml", write_case(tmp_path)[0], "--out", tmp_path / "a")
    assert ran.returncode == 0, ran.stderr
    with pytest.raises(regcore.InputError, match="model 'drift', which is not installed; install the package drifter"):
        regcore.Result(tmp_path / "a").move_points([[0, 0, 0]])


@pytest.mark.parametrize("argument", ["--help", "list"])
def test_browsing_does_not_import_torch(tmp_path, argument):
    done = program(tmp_path, argument, python=("-X", "importtime"))
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "export" in done.stdout
    assert "pluggy" in imported
    assert not {"torch", "numpy"} & imported


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run", "cine", "absent.nii", "--out", "a"], "absent.nii does not exist"),
        (["validate", "cine", "--set", "refrence=1"], "did you mean 'reference'?"),
        (["show", "cine", "--set", "reference"], "KEY=VALUE"),
        (["analyze", "."], "not a regcore result"),
        (["demo", "cnie"], "did you mean 'cine'?"),
        (["list", "los"], "did you mean 'loss'?"),
    ],
)
def test_a_mistake_gets_one_message_and_a_failing_status(tmp_path, monkeypatch, capsys, arguments, message):
    monkeypatch.chdir(tmp_path)
    assert execute(arguments) == 1
    assert message in capsys.readouterr().err
    assert not any(tmp_path.iterdir())


def test_our_plugins_use_only_public_names():
    public = {"regcore": set(regcore.__all__), "regcore.cli": {"options"}}
    for path in [*ROOT.glob("plugins/**/*.py"), *ROOT.glob("benchmarks/**/*.py")]:
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ImportFrom) and node.module and node.module.split(".")[0] == "regcore":
                assert {alias.name for alias in node.names} <= public.get(node.module, set()), path
