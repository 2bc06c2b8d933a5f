import os
import shutil
from pathlib import Path

import pytest
import torch
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=25, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")
# Tests run side by side, and so do the programs that they start.
os.environ |= dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")
torch.set_num_threads(1)


@pytest.fixture(scope="session")
def data():
    """The folder of real cases, which is not part of the project."""
    if "REGCORE_DATA" not in os.environ:
        pytest.skip("set REGCORE_DATA to run the tests on real cases")
    return Path(os.environ["REGCORE_DATA"]).resolve()


@pytest.fixture
def released(data, tmp_path):
    """A copy of the real results and the cohort that release 0.2 stored, which lie beside those cases."""
    if not (stored := data.parent / "stored/323012b").is_dir():
        pytest.skip("there are no stored results beside REGCORE_DATA")
    copy = shutil.copytree(stored, tmp_path / "released", copy_function=shutil.copyfile)
    for folder, _, _ in os.walk(copy):  # the originals may be read-only
        Path(folder).chmod(0o700)
    return copy
