"""Batches on real Dask schedulers and worker processes, all on loopback."""

import csv
import os
import signal
import subprocess
import sys
import time

import psutil
import pytest

import regcore
from regcore.batch.cluster import local_cluster, share_cores
from regcore.cli import execute
from regcore_dtcmr.simulator.case import simulate

SUBJECTS = [f"{number:03}" for number in range(30)]
BAD = {"absent": "does not exist", "damaged": "truncated"}


def write_cohort(folder, names):
    lines = ["id;input;labels;Group", *(f"{name};{name}/dwi.nii.gz;{name}/labels.nii.gz;=1+1" for name in names)]
    (folder / "cohort.csv").write_text("\r\n".join(lines), encoding="utf-8-sig")
    return folder / "cohort.csv"


def simulated(folder, seed):
    simulate(seed, shape=(48, 48), frames=28, pixel_mm=3.0, motion=0.3, corrupted=0).write(folder)


def rows(out):
    with (out / "results.csv").open(encoding="utf-8") as file:
        return {row["id"]: row for row in csv.DictReader(file)}


def finished(out):
    return {path.parent.name: path.stat().st_mtime_ns for path in out.glob("[0-9]*/summary.json")}


def until(condition, process):
    deadline = time.monotonic() + 300
    while not condition():
        assert process.poll() is None, process.stderr.read()
        assert time.monotonic() < deadline
        time.sleep(0.02)


def listening(process):
    return [link.laddr.ip for link in process.net_connections() if link.status == psutil.CONN_LISTEN]


@pytest.fixture(scope="module")
def address():
    with local_cluster(1) as client:
        yield client.scheduler.address


@pytest.fixture
def pair(tmp_path):
    for seed, name in enumerate(SUBJECTS[:2]):
        simulated(tmp_path / name, seed)
    return write_cohort(tmp_path, SUBJECTS[:2])


def test_thirty_subjects_survive_a_killed_worker_and_an_interrupt(tmp_path):
    for seed, name in enumerate([*SUBJECTS, "damaged"]):
        simulated(tmp_path / name, seed)
    os.truncate(tmp_path / "damaged/dwi.nii.gz", 5000)
    order = [*SUBJECTS[:3], "damaged", *SUBJECTS[3:20], "absent", *SUBJECTS[20:]]
    out, scratch = tmp_path / "out", tmp_path / "scratch"
    scratch.mkdir()
    command = [sys.executable, "-m", "regcore", "batch", "dtcmr-rigid", write_cohort(tmp_path, order), "--out", out]
    command += ["--workers", "2", "--threads", "1", "--seed", "5"]
    options = {"env": os.environ | {"TMPDIR": str(scratch)}, "text": True}

    # A shell starts background jobs, and so their children, with Ctrl-C ignored.
    terminal = {"start_new_session": True, "preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)}
    with subprocess.Popen(command, stderr=subprocess.PIPE, **terminal, **options) as batch:
        try:
            until(lambda: len(finished(out)) >= 3, batch)
            parent = psutil.Process(batch.pid)
            workers = [child for child in parent.children() if listening(child)]
            assert len(workers) == 2
            assert {ip for process in (parent, *workers) for ip in listening(process)} == {"127.0.0.1"}
            workers[0].kill()
            until(lambda: len(finished(out)) >= 10, batch)
            family = parent.children(recursive=True)
        finally:
            os.killpg(batch.pid, signal.SIGINT)
        assert "Traceback" not in batch.stderr.read()
        assert batch.wait() == 130
    assert all(child.status() == psutil.STATUS_ZOMBIE for child in psutil.wait_procs(family, timeout=5)[1])
    before = finished(out)
    assert len(before) < len(SUBJECTS)
    assert list(rows(out)) == order
    assert {name for name, row in rows(out).items() if row["status"] == "ok"} <= set(before)

    resumed = subprocess.run(command, capture_output=True, **options)
    assert resumed.returncode == 1
    assert f"30 ok ({len(before)} already done), 2 failed" in resumed.stdout
    assert before.items() <= finished(out).items()
    assert {path.name for path in out.iterdir()} == {*SUBJECTS, "results.csv", "cohort.html", "batch.json"}
    assert not any(scratch.iterdir())
    table = rows(out)
    assert list(table) == order
    for name, cause in BAD.items():
        assert table[name]["status"] == "failed"
        assert cause in table[name]["reason"]
    page = (out / "cohort.html").read_text(encoding="utf-8")
    assert str(tmp_path) not in page + (out / "results.csv").read_text(encoding="utf-8")
    for name in SUBJECTS:
        files = {"labels": tmp_path / name / "labels.nii.gz", "out": tmp_path / name / "alone"}
        alone = regcore.run("dtcmr-rigid", tmp_path / name / "dwi.nii.gz", **files, seed=5, threads=1)
        assert regcore.Result(out / name).measures == alone.measures
        first = alone.summary["headline"][0]
        assert float(table[name][first]) == pytest.approx(alone.measures[first], rel=1e-6)
        assert (table[name]["status"], table[name]["Group"]) == ("ok", "'=1+1")
        assert f'href="./{name}/report.html"' in page


def test_only_what_changed_runs_again(pair, address):
    def redone(**options):
        outcomes = regcore.run_batch("dtcmr-rigid", pair, out=pair.parent / "out", scheduler=address, **options)
        assert all(outcome.ok for outcome in outcomes.values())
        return [name for name, outcome in outcomes.items() if not outcome.reused]

    assert redone() == ["000", "001"]
    assert redone() == []
    with (pair.parent / "001/dwi.bval").open("a") as companion:
        companion.write("\n")
    assert redone() == ["001"]
    (pair.parent / "out/000/registered.nii.gz").unlink()
    assert redone() == ["000"]
    assert redone(overrides={"interpolation": "linear"}) == ["000", "001"]


def test_a_failed_rerun_shows_no_earlier_figures(pair, address, capsys):
    out = pair.parent / "out"
    command = ["batch", "dtcmr-rigid", str(pair), "--out", str(out), "--scheduler", address]
    assert execute(command) == 0
    measure = regcore.Result(out / "000").summary["headline"][0]
    earlier = rows(out)
    os.truncate(pair.parent / "000/dwi.nii.gz", 5000)
    assert execute(command) == 1
    assert "000 failed" in capsys.readouterr().err
    now = rows(out)
    assert earlier["000"][measure]
    assert (now["000"]["status"], now["000"][measure]) == ("failed", "")
    assert now["001"] == earlier["001"]
    assert "000/report.html" not in (out / "cohort.html").read_text(encoding="utf-8")


def test_a_batch_replaces_nothing_that_it_did_not_write(pair, address):
    outcomes = regcore.run_batch("dtcmr-rigid", pair, out=pair.parent, scheduler=address)
    assert all("not a regcore result" in outcome.reason for outcome in outcomes.values())
    assert (pair.parent / "000/dwi.nii.gz").exists()
    (pair.parent / "other").mkdir()
    (pair.parent / "other/results.csv").write_text("mine")
    with pytest.raises(regcore.InputError, match="must not replace"):
        regcore.run_batch("dtcmr-rigid", pair, out=pair.parent / "other", scheduler=address)
    assert (pair.parent / "other/results.csv").read_text() == "mine"


def test_cores_are_shared_out(monkeypatch):
    monkeypatch.setattr("regcore.batch.cluster.CPU_COUNT", 8)
    monkeypatch.setattr("regcore.batch.cluster.MEMORY_LIMIT", 64 * 1024**3)
    assert share_cores(100, None, None) == (8, 1)
    assert share_cores(2, None, None) == (2, 4)
    assert share_cores(100, None, 4) == (2, 4)
    monkeypatch.setattr("regcore.batch.cluster.MEMORY_LIMIT", 8 * 1024**3)
    assert share_cores(100, None, None) == (4, 2)
