"""A stranger's analysis that offers an edit, and a cohort of its results."""

import numpy as np

import regcore
from regcore import Findings, Section, component
from regcore_standard.viewer import Change, Tool, View, Viewer
from tests.cohort.people import in_this_process, scan

SPEC = {"stages": {"toy": {}}, "analyses": {"toy-size": {}}}
IDS = ("b", "a & <i>#1?", "c")
"""In the order of the cohort's table. Their sizes are 10, 20 and 30."""


@component
class Size:
    added_mm: int = 0

    def analyse(self, registration, context):
        series = registration.series
        tools = [Tool("add", "Add", key="d", places=[(0, None)])]
        view = View(title="Scan", grid=series.grid, images={"scan": series.frames}, tools=tools)
        size = float(10 * (series.frames[0].min() // 100) + self.added_mm)
        return Findings(measures={"size_mm": size}, headline=["size_mm"], sections=[Section("Scan", [Viewer([view])])])

    def change_for(self, edit, study):
        return Change(options={"added_mm": self.added_mm + 1})


regcore.registry().add("analysis", "toy-size", Size)


def batch(folder, **options):
    for person in np.arange(len(IDS)) + 1:
        scan(folder / f"{person}.nii", person)
    (folder / "cohort.csv").write_text("id,input\n" + "".join(f"{name},{n}.nii\n" for n, name in enumerate(IDS, 1)))
    with in_this_process():
        regcore.run_batch(SPEC, folder / "cohort.csv", out=folder / "study", formats=[], **options)
    return folder / "study"
