import os
import shutil
from pathlib import Path

import pytest
import torch
from hypothesis import HealthCheck, settings

from tests.pages import Report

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


@pytest.fixture(scope="module")
def browser():
    """Chromium. It lasts for a module only, as Playwright's event loop would disturb Dask's."""
    playwright = pytest.importorskip("playwright.sync_api", reason="pip install playwright to test the pages")
    if not (program := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("there is no chromium on the PATH to test the pages in")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=program, args=["--disable-background-networking"])


@pytest.fixture
def open_report(browser):
    """Opens a page. The test fails if that logs an error, or asks for anything but itself."""
    context, faults = browser.new_context(viewport={"width": 1366, "height": 768}), []

    def opened(path):
        page = context.new_page()
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.on("console", lambda message: message.type == "error" and faults.append(message.text))
        page.on("request", lambda own: own.url.startswith(("data:", path.as_uri())) or faults.append(own.url))
        page.goto(path.as_uri())
        return Report(page)

    yield opened
    context.close()
    assert faults == []


@pytest.fixture
def released(data, tmp_path):
    """A copy of the real results and the cohort that release 0.2 stored, which lie beside those cases."""
    if not (stored := data.parent / "stored/323012b").is_dir():
        pytest.skip("there are no stored results beside REGCORE_DATA")
    copy = shutil.copytree(stored, tmp_path / "released", copy_function=shutil.copyfile)
    for folder, _, _ in os.walk(copy):  # the originals may be read-only
        Path(folder).chmod(0o700)
    return copy
