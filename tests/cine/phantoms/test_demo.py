import pytest

import regcore
from regcore.cli import execute
from regcore.testing import check_demo
from regcore_cine.phantoms.demo import STUDY, CineDemo


def test_it_conforms():
    check_demo(CineDemo())


def test_a_newcomers_first_screen_has_every_result_and_no_apology(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert execute(["demo", "--threads", "1"]) == 0
    printed, result = capsys.readouterr().out, regcore.Result("regcore-demo-cine")
    assert printed.endswith("regcore review regcore-demo-cine\n")
    assert printed.count("simulated") == 1
    assert not any(words in printed for words in ("flagged", "–", "There is no", "needs", "does not", "differ"))
    assert sorted(result.measures["views"].values()) == ["four-chamber", "three-chamber", "two-chamber"]
    for name, regions in STUDY.make().true_strain().items():
        assert f"{regions[0]:.1f}% {name}" in printed
        assert result.measures[f"end_systolic_{name}_engineering_strain_percent"] == pytest.approx(regions[0], abs=2)
