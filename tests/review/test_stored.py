"""What an earlier release stored can be reviewed."""

import pytest

import regcore
from tests.cohort.people import results


@pytest.mark.usefixtures("collecting_here")
def test_an_earlier_releases_cohort_is_accepted_with_the_numbers_that_were_shown(reviews, released):
    cohort = released / "cohort/study"
    review = reviews.start(cohort)
    subject, shown = review.text("h1"), review.ask("report.document.measures")[0]
    assert review.text(".count") == "1 of 2, 1 left"
    review.do("d")
    review.press("t")
    assert "An earlier regcore registered this result" in review.settle()
    review.do("u")
    review.do("a")
    reviews.close()
    rows = results(cohort)
    assert [row["status"] for row in rows.values()] == ["ok", "excluded"]
    assert rows[subject]["review"] in ("accepted", "corrected")
    assert regcore.readable(float(rows[subject][shown["name"]]), shown["name"]) == shown["text"]
