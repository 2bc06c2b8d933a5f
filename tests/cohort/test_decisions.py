"""The record of what readers made of each subject."""

import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

import regcore
from regcore import InputError
from regcore_cohort import Decision, DecisionConflict, collect, decide, exclude, read_decisions, result_folder, state_of
from tests.cohort.people import batch, correct, results, scan, table

IDS = [f"sub-000{number}" for number in range(1, 5)]


@pytest.fixture
def out(tmp_path):
    for person in range(1, 5):
        scan(tmp_path / f"scans/{person}/cine.nii", person)
    batch(tmp_path / "scans")
    return tmp_path / "study"


def looked_at(out, name, verdict, reason="", reader=""):
    state = state_of(regcore.Result(result_folder(out, name, reader)).summary)
    return Decision(verdict=verdict, reason=reason, state=state)


def reviews(out):
    collect(out)
    return [row["review"] for row in results(out).values()]


def test_decisions_reach_the_table_and_the_methods_and_lapse_when_the_result_changes(out):
    correct(out / IDS[1], 2)
    for name, *decision in zip(IDS, ("accepted", "corrected", "excluded"), ("", "", "mistriggered"), strict=False):
        decide(out, name, looked_at(out, name, *decision), previous=None)
    assert reviews(out) == ["accepted", "corrected", "excluded", ""]
    assert [row["corrected"] for row in results(out).values()] == ["", "settings", "", ""]
    assert (
        "Of 4 subjects, 3 were analysed and 1 was excluded (mistriggered: 1). Of those analysed, 0 had a quality flag "
        "and 1 was corrected by a reader. A reader reviewed 3 of the subjects."
    ) in (out / "methods.txt").read_text("utf-8")
    batch(out.with_name("scans"), overwrite=True)
    assert reviews(out) == ["accepted", "corrected", "excluded", ""]
    correct(out / IDS[0], 1)
    exclude(out, IDS[2], reason=None)
    assert reviews(out) == ["outdated", "corrected", "", ""]
    assert "A reader reviewed 1 of" in (out / "methods.txt").read_text("utf-8")


def test_a_decision_follows_its_subject_to_another_id(out):
    decide(out, IDS[0], looked_at(out, IDS[0], "accepted"), previous=None)
    assert [row["review"] for row in batch(out.with_name("scans"), folder_ids=True).values()] == [
        "accepted",
        "",
        "",
        "",
    ]
    assert list(read_decisions(out)[""]) == ["1"]


def test_nobody_overwrites_what_they_have_not_seen(out):
    accepted = looked_at(out, IDS[0], "accepted")
    exclude(out, IDS[0], reason="withdrew consent")
    with pytest.raises(DecisionConflict, match="decision on sub-0001 has changed"):
        decide(out, IDS[0], accepted, previous=None)
    decide(out, IDS[0], accepted, previous=read_decisions(out)[""][IDS[0]])
    assert collect(out)[IDS[0]].ok
    decide(out, IDS[0], None, previous=accepted)
    correct(out / IDS[0], 1)
    with pytest.raises(DecisionConflict, match="result of sub-0001 has changed"):
        decide(out, IDS[0], accepted, previous=None)
    assert read_decisions(out) == {"": {}}


def test_of_writers_at_once_none_is_lost_and_one_wins_each_subject(out):
    def attempt(number):
        try:
            return decide(out, IDS[number % 4], Decision(verdict="excluded", reason=f"by {number}"), previous=None)
        except DecisionConflict:
            return None

    with ThreadPoolExecutor(8) as pool:
        made = list(pool.map(attempt, range(16)))
    won = {IDS[number % 4]: own for number, own in enumerate(made) if own}
    assert len(list(filter(None, made))) == 4
    assert read_decisions(out)[""] == won


def test_a_second_reader_has_their_own_results_and_is_compared_with_the_first(out):
    for name, value in zip(IDS, (2, 4, 6, 9), strict=True):
        shutil.copytree(out / name, result_folder(out, name, "Bea"), ignore=shutil.ignore_patterns("readers"))
        correct(result_folder(out, name, "Bea"), value)
        verdict = ("excluded", "unsure") if value == 9 else ("corrected", "")
        decide(out, name, looked_at(out, name, *verdict, reader="bea"), previous=None, reader="BEA")
    correct(out / IDS[0], 3)
    assert all(own.ok for own in collect(out).values())
    assert [row["review_by_bea"] for row in results(out).values()] == ["corrected"] * 3 + ["excluded"]
    (row,) = (row for row in table(out / "agreement.csv") if row["measure"] == "corrected_for")
    assert (row["column"], row["n"], float(row["bias"])) == ("reader bea", "3", pytest.approx((1 - 4 - 6) / 3))
    rows = batch(out.with_name("scans"), seed=1)
    assert rows[IDS[0]]["review_by_bea"] == "outdated"
    assert regcore.Result(result_folder(out, IDS[0], "bea")).measures["corrected_for"] == 2


@pytest.mark.parametrize(
    ("subject", "decision", "reader", "message"),
    [
        ("sub-0009", None, "", "no subject 'sub-0009'"),
        (IDS[0], Decision(verdict="excluded"), "", "give the reason"),
        (IDS[0], Decision(verdict="fine"), "", "a verdict is one of"),
        (IDS[0], Decision(verdict="accepted", state="none"), "bea", "no result to accept"),
        (IDS[0], None, "../up", "a reader's name"),
    ],
)
def test_what_cannot_be_recorded_says_why(out, subject, decision, reader, message):
    with pytest.raises(InputError, match=message):
        decide(out, subject, decision, previous=None, reader=reader)
