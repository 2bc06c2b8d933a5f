"""Draw the manual's pictures of the report, from simulated scans. It needs Playwright, and Chromium on the PATH."""

import shutil
import tempfile
from pathlib import Path

import attrs
from playwright.sync_api import Page, sync_playwright

import regcore
from regcore_cine.phantoms.demo import STUDY, example_of
from regcore_dtcmr.simulator.case import simulate

HERE = Path(__file__).parent


def show(page: Page, result: regcore.Result, segment: str, key: str, picture: str) -> None:
    page.goto((result.folder / "report.html").as_uri())
    page.wait_for_selector("main[data-drawn]")
    page.keyboard.press(key)
    page.locator(f".bullseye g[aria-label='{segment}'] text").first.click()
    page.mouse.move(0, 0)
    page.screenshot(path=HERE / picture, quality=85)


with tempfile.TemporaryDirectory() as folder, sync_playwright() as driver:
    browser = driver.chromium.launch(executable_path=shutil.which("chromium"), args=["--disable-background-networking"])
    page = browser.new_page(viewport={"width": 1366, "height": 768})
    study = example_of(attrs.evolve(STUDY, akinetic_segment=11))
    cine = regcore.run(study.spec, study.series, overrides=study.overrides, out=Path(folder, "simulated-cine"))
    show(page, cine, "11 mid inferolateral", "k", "report.jpg")
    diffusion = regcore.run("dtcmr", simulate(3).series(labelled=True), out=Path(folder, "simulated-diffusion"))
    show(page, diffusion, "9 mid inferoseptal", "m", "report-diffusion.jpg")
