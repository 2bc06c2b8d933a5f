"""Draw the manual's picture of the review, from simulated scans. It needs Playwright, and Chromium on the PATH."""

import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np
from playwright.sync_api import sync_playwright

import regcore
from regcore_cine.phantoms.study import STACK, CineStudy

sys.path.insert(0, str((HERE := Path(__file__).parent).parent))
from tests.review.reviewing import Reviews

with tempfile.TemporaryDirectory() as folder, sync_playwright() as driver:
    for number in range(1, 4):
        phantom = CineStudy(seed=50 + number, failure=0.2, akinetic_segment=11).make()
        study = regcore.Study(series=phantom.series, main=STACK)
        regcore.run("cine", study, out=Path(folder, f"simulated-{number}"))
    regcore.collect(folder)
    browser = driver.chromium.launch(executable_path=shutil.which("chromium"), args=["--disable-background-networking"])
    with Reviews(browser) as reviews:
        review = reviews.start(Path(folder))
        line = review.line("Counted", "endocardium")
        review.drag(line[0], line[0] + 0.15 * (line.mean(axis=0) - line[0]))
        review.press("o")
        line = review.line("Counted", "epicardium")
        for point in line[np.linspace(0, 0.8 * len(line), 7, dtype=int)]:
            review.page.mouse.click(*review.place_of(point))
        review.page.screenshot(path=HERE / "review.jpg", quality=80)
