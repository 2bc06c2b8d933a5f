"""Batches on real Dask schedulers and worker processes, all on loopback."""

import csv
import logging
import os
import re
import shutil
import signal
import subprocess
import sys
import threading
import time

import attrs
import numpy as np
import psutil
import pytest
from distributed import LocalCluster

import regcore
from regcore.cli import execute
from regcore_cohort.cluster import connect, local_cluster, own_device, share_cores
from regcore_cohort.job import Job, run_job
from regcore_dtcmr.simulator.case import simulate
from tests.cohort.people import SPEC, scan

SUBJECTS = [f"{number:03}" for number in range(14)]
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


def test_subjects_survive_a_killed_worker_and_an_interrupt(tmp_path):
    for seed, name in enumerate([*SUBJECTS, "damaged"]):
        simulated(tmp_path / name, seed)
    os.truncate(tmp_path / "damaged/dwi.nii.gz", 5000)
    order = [*SUBJECTS[:3], "damaged", *SUBJECTS[3:9], "absent", *SUBJECTS[9:]]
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
            until(lambda: len(finished(out)) >= 6, batch)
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
    assert {name for name, row in rows(out).items() if row["status"] == "failed"} == set(BAD)
    assert rows(out)[order[-1]]["status"] == "pending"

    resumed = subprocess.run(command, capture_output=True, **options)
    assert resumed.returncode == 1
    assert f"14 ok ({len(before)} already done), 2 failed" in resumed.stdout
    assert before.items() <= finished(out).items()
    assert {path.name for path in out.iterdir() if path.is_dir()} == {*SUBJECTS, "figures"}
    assert not any(scratch.iterdir())
    table = rows(out)
    assert list(table) == order
    for name, cause in BAD.items():
        assert table[name]["status"] == "failed"
        assert cause in table[name]["reason"]
    page = (out / "cohort.html").read_text(encoding="utf-8")
    assert str(tmp_path) not in page + (out / "results.csv").read_text(encoding="utf-8")
    for name in SUBJECTS[::4]:
        files = {"labels": tmp_path / name / "labels.nii.gz", "out": tmp_path / name / "alone"}
        alone = regcore.run("dtcmr-rigid", tmp_path / name / "dwi.nii.gz", **files, seed=5, threads=1)
        assert regcore.Result(out / name).measures == alone.measures
        first = alone.summary["headline"][0]
        assert float(table[name][first]) == pytest.approx(alone.measures[first], rel=1e-6)
        assert (table[name]["status"], table[name]["Group"]) == ("ok", "'=1+1")
        assert f'href="./{name}/report.html"' in page


def test_only_what_changed_runs_again(pair, address):
    def redone(**options):
        outcomes = regcore.run_batch(
            "dtcmr-rigid", pair, out=pair.parent / "out", scheduler=address, formats=[], **options
        )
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


def test_what_the_user_added_survives_a_rerun(pair, address):
    def batch(**options):
        return regcore.run_batch("dtcmr-rigid", pair, out=out, scheduler=address, formats=[], **options)

    out = pair.parent / "out"
    batch()
    labels = regcore.Result(out / "000").series.labels.values.copy()
    labels[: len(labels) // 4] = 0
    labels[tuple(np.argwhere(labels == 2)[:3].T)] = 0
    edited = regcore.analyze(out / "000", labels=labels)
    regcore.exclude(out, "001", reason="it moved")
    again = batch()
    assert (again["000"].reused, again["001"].status) == (True, "excluded")
    assert again["000"].measures.items() <= edited.measures.items()
    untouched = finished(out)["001"]
    again = batch(seed=1)
    assert (again["000"].ok, again["000"].reused, again["001"].reason) == (True, False, "it moved")
    assert np.array_equal(regcore.Result(out / "000").series.labels.values, labels)
    assert finished(out)["001"] == untouched
    batch(overwrite=True, discard_edits=True)
    assert not np.array_equal(regcore.Result(out / "000").series.labels.values, labels)


def test_no_name_of_a_file_or_folder_reaches_the_outputs(tmp_path, address):
    scans, out = tmp_path / "CLINIC", tmp_path / "out"
    for name in ("SURNAME A", "SURNAME B", "SURNAME C"):
        simulated(scans / name, 0)
        for path in list((scans / name).iterdir()):
            path.rename(path.with_name(f"FORENAME_{path.name}"))
    os.truncate(scans / "SURNAME B/FORENAME_dwi.nii.gz", 5000)
    shutil.copy(scans / "SURNAME C/FORENAME_labels.nii.gz", scans / "SURNAME C/FORENAME_other.nii.gz")
    statuses = regcore.run_batch("dtcmr-rigid", scans, out=out, labels="*labels.nii.gz", scheduler=address)
    assert [own.status for own in statuses.values()] == ["ok", "failed", "failed"]
    for path in out.rglob("*"):
        content = str(path.relative_to(out)).encode() + (path.read_bytes() if path.is_file() else b"")
        assert not re.search(b"CLINIC|SURNAME|FORENAME|" + re.escape(tmp_path.name.encode()), content), path
    assert "sub-0002,SURNAME B" in (tmp_path / "out-key.csv").read_text()


def test_a_rows_own_options_take_effect_and_a_fault_costs_only_that_row(pair, address):
    lines = ["1,000/dwi.nii.gz,7,interpolation=nearest", "2,000/dwi.nii.gz,x,", "3,000/dwi.nii.gz,,interpolaton=cubic"]
    pair.write_text("\n".join(["id,input,seed,set", *lines]))
    out = pair.parent / "out"
    statuses = regcore.run_batch("dtcmr-rigid", pair, out=out, scheduler=address, formats=[])
    assert regcore.Result(out / "1").summary["seed"] == 7
    assert regcore.load_spec(out / "1/spec.toml").interpolation == "nearest"
    assert "its seed must be a whole number" in statuses["2"].reason
    assert "did you mean 'interpolation'" in statuses["3"].reason


def test_missing_files_need_no_worker(tmp_path, monkeypatch):
    monkeypatch.delattr("regcore_cohort.driver.local_cluster")
    statuses = regcore.run_batch("dtcmr-rigid", write_cohort(tmp_path, range(500)), out=tmp_path / "out")
    assert [own.reason for own in statuses.values()] == ["[input] does not exist"] * 500


def test_a_batch_says_that_it_waits_for_a_worker(pair, caplog):
    def join_once_it_has_said_so():
        deadline = time.monotonic() + 60
        while "waiting for a worker" not in caplog.text and time.monotonic() < deadline:
            time.sleep(0.05)
        cluster.scale(1)

    quiet = {
        "dashboard_address": "127.0.0.1:0",
        "scheduler_kwargs": {"dashboard": False},
        "silence_logs": logging.ERROR,
    }
    with LocalCluster(n_workers=0, processes=False, protocol="tcp://", host="127.0.0.1", **quiet) as cluster:
        joiner = threading.Thread(target=join_once_it_has_said_so)
        joiner.start()
        out, address = pair.parent / "out", cluster.scheduler_address
        statuses = regcore.run_batch("dtcmr-rigid", pair, out=out, scheduler=address, formats=[])
        joiner.join()
    assert f"waiting for a worker to join the scheduler at {address}, with 2 subjects" in caplog.text
    assert all(own.ok for own in statuses.values())


def test_the_workers_of_a_machine_take_its_gpus_in_turn(address):
    def device_with_two_gpus():
        from unittest import mock

        from regcore_cohort import cluster

        with mock.patch("torch.cuda.device_count", lambda: 2), mock.patch.object(cluster, "run_job", lambda _, on: on):
            return cluster._work(mock.Mock(options={"device": "auto"}))

    workers = ["tcp://a:1", "tcp://b:1", "tcp://a:2", "tcp://b:2", "tcp://a:3"]
    assert [own_device(own, workers, 2)[-1] for own in workers] == list("00110")
    with connect(address) as client:
        assert client.submit(device_with_two_gpus).result() == "cuda:0"


def test_cores_are_shared_out(monkeypatch):
    monkeypatch.setattr("regcore_cohort.cluster.CPU_COUNT", 8)
    monkeypatch.setattr("regcore_cohort.cluster.MEMORY_LIMIT", 64 * 1024**3)
    assert share_cores(100, None, None) == (8, 1)
    assert share_cores(2, None, None) == (2, 4)
    assert share_cores(100, None, 4) == (2, 4)
    monkeypatch.setattr("regcore_cohort.cluster.MEMORY_LIMIT", 8 * 1024**3)
    assert share_cores(100, None, None) == (4, 2)


def test_a_job_that_is_sent_again_after_it_ended_is_no_failure(tmp_path):
    scan(tmp_path / "cine.nii", 1)
    job = Job(
        spec=SPEC, inputs=(tmp_path / "cine.nii",), out=tmp_path / "out", options={"tag": "a", "overwrite": False}
    )
    assert (run_job(job, "cpu"), run_job(job, "cpu")) == ("", "")
    assert "already holds" in run_job(attrs.evolve(job, options={"tag": "b", "overwrite": False}), "cpu")
