"""The command, and whom and what the server refuses."""

import http.client
import json
import re
import shutil
import subprocess
import sys
from contextlib import closing
from urllib.parse import urlsplit

import psutil
import pytest

import regcore
from regcore_review.session import Session
from tests.cohort.people import results
from tests.review.reviewing import contents, serving


def ask(address, path="", body=None, **headers):
    parts = urlsplit(address)
    with closing(http.client.HTTPConnection(parts.netloc, timeout=60)) as connection:
        connection.request("GET" if body is None else "POST", parts.path + path, body, headers)
        answer = connection.getresponse()
        return answer.status, answer.getheader("Location") or answer.read().decode()


def act(address, path, **request):
    revision = json.loads(re.search(r'"revision":(".*?")', ask(address, path)[1])[1])
    return ask(address, path, json.dumps({"revision": revision, **request}))


def test_it_needs_the_token_and_refuses_other_hosts_and_origins(cohort):
    with serving(cohort / "b") as server:
        address, before = server.address, contents(cohort)
        assert ask(address, "report.html")[0] == 200
        assert ask(address, "report.html", Host="localhost:9", Origin="http://localhost:9")[0] == 200  # a tunnel
        for body in (None, "{}"):
            for wrong in ("", server.token[:-1], "%C3%A9"):
                assert ask(address.replace(server.token, wrong), "report.html", body)[0] == 403
            for headers in ({"Host": "example.org"}, {"Origin": "http://127.0.0.1:9"}, {"Origin": "null"}):
                assert ask(address, "report.html", body, **headers)[0] == 403
        once = server.address_for_once()
        assert server.token not in once
        assert [ask(once), ask(once)[0]] == [(302, f"/{server.token}/"), 403]
    assert contents(cohort) == before


def test_it_serves_nothing_outside_the_folder(cohort):
    (cohort / "methods.txt").unlink()
    (cohort / "methods.txt").symlink_to(cohort.parent / "cohort.csv")
    (cohort / "c").symlink_to(shutil.move(cohort / "c", cohort.parent / "elsewhere"))
    with serving(cohort) as server:
        assert ask(server.address, "results.csv")[1].startswith("id,")
        outside = ("../cohort.csv", "%2e%2e/cohort.csv", "b/../../cohort.csv", "../elsewhere/report.html")
        for path in (*outside, str(cohort.parent / "cohort.csv"), "methods.txt", "batch.json", "b/summary.json"):
            assert ask(server.address, path)[0] == 404, path
        assert "outside the folder" in ask(server.address, "c/report.html")[1]


@pytest.mark.parametrize(
    ("request_", "cause"),
    [
        ({"action": "explode"}, "action: expected"),
        ({"action": "edit", "tool": [0, 0, 1]}, "no such tool"),
        ({"action": "edit", "tool": [0, 0, 0], "lines": [[[1, 2]]]}, "no such tool"),
        ({"action": "edit", "tool": [0, 0, 0], "frame": 1}, "not offered"),
        ({"action": "edit", "tool": [0, 0, 0], "slice": 3}, "not offered"),
        ({"action": "edit", "tool": [0, 0, 0], "voxel": [1]}, "do not suit"),
        ({"action": "undo"}, "nothing to undo"),
        ({"action": "accept"}, "only a cohort"),
    ],
)
def test_a_bad_request_gets_its_cause_and_changes_nothing(first_cohort, request_, cause):
    before = contents(first_cohort)
    with serving(first_cohort / "study/b") as server:
        assert cause in act(server.address, "report.html", **request_)[1]
        assert ask(server.address, "report.html", "{")[0] == 400
    assert contents(first_cohort) == before


def test_a_wrong_folder_name_or_port_gets_one_message(cohort, capsys):
    with serving(cohort) as server:
        for arguments, cause in (
            ([cohort / "none"], "does not exist"),
            ([cohort.parent], "is not a regcore result"),
            ([cohort, "--reader", "../b"], "a reader's name has"),
            ([cohort, "--port", urlsplit(server.address).port], "give another --port"),
        ):
            assert regcore.execute(["review", "--no-browser", *map(str, arguments)]) == 1
            assert cause in capsys.readouterr().err


def test_the_command_listens_on_loopback_and_a_kill_loses_nothing(cohort):
    command = [sys.executable, "-m", "regcore", "review", "--no-browser", str(cohort)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            address = process.stdout.readline().split()[1]
            assert [own.laddr.ip for own in psutil.Process(process.pid).net_connections()] == ["127.0.0.1"]
            assert "problem" not in json.loads(act(address, "b/report.html", action="accept")[1])
        finally:
            process.kill()
    with closing(Session(cohort)) as session:
        assert session.first_page() == "a%20%26%20%3Ci%3E%231%3F/report.html"
    assert results(cohort)["b"]["review"] == "accepted"


def test_help_does_not_import_the_server():
    code = "import regcore, sys; regcore.execute(['--help']); assert not {'tornado', 'torch'} & set(sys.modules)"
    assert "Look, correct and accept" in subprocess.check_output([sys.executable, "-c", code], text=True)
