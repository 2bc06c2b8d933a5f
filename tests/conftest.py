import os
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
