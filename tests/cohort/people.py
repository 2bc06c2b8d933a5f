"""Cohorts of toy subjects whose results say whose images they are, run in the test's own process."""

import csv
from contextlib import ExitStack, contextmanager, nullcontext
from unittest.mock import patch

import nibabel
import numpy as np

import regcore
import tests.core.toys  # noqa: F401 (it offers the solver)
from regcore import Findings, component
from regcore_cohort.job import run_job

SPEC = {"stages": {"toy": {}}, "analyses": {"toy-who": {}}}


@component
class Who:
    corrected_for: int = 0

    def analyse(self, registration, context):
        person = int(registration.series.frames[0].min()) // 100
        return Findings(measures={"person": person, "corrected_for": self.corrected_for})


regcore.registry().add("analysis", "toy-who", Who)


def voxels_of(person):
    return (100 * person + np.random.default_rng(person).integers(0, 99, (8, 8, 3, 3))).astype(np.int16)


def scan(path, person, note="", voxels=None):
    """`note` changes the file, and none of its images."""
    image = nibabel.Nifti1Image(voxels_of(person) if voxels is None else voxels, np.diag([2.0, 2, 8, 1]))
    image.header["descrip"] = note
    path.parent.mkdir(parents=True, exist_ok=True)
    nibabel.save(image, path)


@contextmanager
def in_this_process():
    def run_jobs(client, jobs):
        return ((name, run_job(job, "cpu")) for name, job in jobs.items())

    with ExitStack() as stack:
        stack.enter_context(patch("regcore_cohort.driver.local_cluster", nullcontext))
        stack.enter_context(patch("regcore_cohort.driver.run_jobs", run_jobs))
        yield


def batch(cohort, **options):
    """The rows of results.csv, of a cohort that goes into `study` beside it."""
    with in_this_process():
        regcore.run_batch(SPEC, cohort, out=cohort.parent / "study", **options)
    return results(cohort.parent / "study")


def results(out):
    return {row["id"]: row for row in table(out / "results.csv")}


def table(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def correct(result, person):
    regcore.analyze(result, overrides={"analyses.toy-who.corrected_for": person})


def files_with(out, text):
    return [path.name for path in out.rglob("*") if path.is_file() and text.encode() in path.read_bytes()]
