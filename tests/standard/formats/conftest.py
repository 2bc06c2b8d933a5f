import numpy as np
import pytest

from regcore.cli import execute
from tests.standard.formats.waves import GRIDS, make_result, ring_labels


@pytest.fixture(scope="session")
def result(tmp_path_factory):
    grid = GRIDS["left-handed"]
    folder = tmp_path_factory.mktemp("waves") / "result"
    return make_result(folder, grid, labels=ring_labels(grid), times_s=np.array([0, 0.04, 0.1]))


@pytest.fixture(scope="session", params=GRIDS)
def any_result(request, tmp_path_factory):
    return make_result(tmp_path_factory.mktemp("waves") / "result", GRIDS[request.param])


@pytest.fixture
def command(capsys):
    """Runs a command line, checks its exit status and gives what it printed."""

    def run(*arguments, status=0):
        found = execute([str(argument) for argument in arguments])
        printed = "".join(capsys.readouterr())
        assert found == status, printed
        return printed

    return run
