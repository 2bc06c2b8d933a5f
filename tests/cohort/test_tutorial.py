"""The cohort tutorial, as it is printed."""

import csv
import re
import shlex
from pathlib import Path

import pytest

from regcore.cli import execute

PAGE = (Path(__file__).parents[2] / "docs/tutorials/cohort.md").read_text(encoding="utf-8")


def rows(name):
    with Path("study", name).open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


def test_a_folder_of_subjects_becomes_a_group_table_curves_and_bullseyes(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec(*re.findall(r"^```python\n(.*?)^```", PAGE, re.M | re.S))
    for command in re.findall(r"^regcore (.*)", PAGE, re.M):
        assert execute(shlex.split(command) + ["--workers", "1", "--threads", "1"] * command.startswith("batch")) == 0
    assert [row["status"] for row in rows("results.csv")] == ["ok"] * 5 + ["excluded"]
    healthy, failing = (row for row in rows("groups.csv") if row["measure"] == "ejection_fraction_percent")
    assert (healthy["n"], failing["n"], failing["control"]) == ("3", "2", "healthy")
    assert float(failing["difference"]) == pytest.approx((41 + 35) / 2 - (66 + 62 + 57) / 3, abs=5)
    assert float(rows("agreement.csv")[0]["icc"]) > 0.9
    for pattern in ("curves.svg", "bullseye-*circumferential*.pdf", "agreement-1.png"):
        assert list(Path("study/figures").glob(pattern))
