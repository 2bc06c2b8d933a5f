import shutil
import subprocess
from types import SimpleNamespace

import pytest

import regcore
from tests.review import toys
from tests.review.reviewing import Reviews


@pytest.fixture
def reviews(browser):
    """The test fails if a page's script does."""
    with Reviews(browser) as own:
        yield own
    assert own.faults == []


@pytest.fixture(scope="session")
def first_cohort(tmp_path_factory):
    return toys.batch(tmp_path_factory.mktemp("cohort")).parent


@pytest.fixture
def cohort(first_cohort, tmp_path):
    return shutil.copytree(first_cohort, tmp_path / "own") / "study"


@pytest.fixture
def collecting_here(monkeypatch):
    """The tables are made in this process when the server stops, which saves starting another."""

    def run(command, **_):
        return subprocess.CompletedProcess(command, regcore.execute(command[command.index("collect") :]), "", "")

    monkeypatch.setattr("regcore_review.tables.subprocess", SimpleNamespace(run=run))
    monkeypatch.setattr("regcore_review.tables._LEAST_PAUSE_SECONDS", 1e4)
