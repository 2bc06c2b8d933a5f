"""Draw the README's picture: the report of a simulated study, set in columns. It needs Chromium on the PATH."""

import os
import subprocess
import tempfile
from pathlib import Path

from PIL import Image

import regcore
from regcore_cine.phantoms.study import STACK, CineStudy

WIDTH, HEIGHT, COLUMNS = 1120, 1700, 3

with tempfile.TemporaryDirectory() as folder:
    study = regcore.Study(series=CineStudy(seed=51, failure=0.2, akinetic_segment=11).make().series, main=STACK)
    report, shot = regcore.run("cine", study, out=Path(folder, "result")).folder / "report.html", Path(folder, "a.png")
    flags = ["--headless", "--hide-scrollbars", "--disable-background-networking"]
    flags += ["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
    size = f"--window-size={WIDTH},{HEIGHT * COLUMNS}"
    subprocess.run(["chromium", *flags, size, f"--screenshot={shot}", report.as_uri()], check=True, capture_output=True)
    page, sheet = Image.open(shot), Image.new("RGB", (WIDTH * COLUMNS, HEIGHT))
    for column in range(COLUMNS):
        sheet.paste(page, (column * WIDTH, -column * HEIGHT))
    sheet.reduce(2).save(Path(__file__).with_name("report.jpg"), quality=85)
