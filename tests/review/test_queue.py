"""A cohort's queue and pages in the browser, with an analysis that the review knows nothing of."""

import numpy as np
import pytest
from PIL import Image

import regcore
from tests.cohort.people import results, table
from tests.review import toys
from tests.review.toys import IDS

pytestmark = pytest.mark.usefixtures("collecting_here")
REASON = "=<img src=x onerror=alert(1)> a, n or u"


def place(review):
    return review.text("h1"), review.text(".count")


def test_the_keyboard_works_through_a_cohort_and_the_tables_follow(reviews, cohort):
    review = reviews.start(cohort)
    assert place(review) == ("b", "1 of 3, 3 left")
    review.press("g")
    review.go("a")
    assert (*place(review), review.state["gallery"]) == (IDS[1], "2 of 3, 2 left", "slices")
    review.do("g", "d")
    assert review.measure("size_mm") == (21, "was 20.0")
    review.go("a")
    reviews.close()

    review = reviews.start(cohort)  # it resumes
    assert place(review) == ("c", "3 of 3, 1 left")
    review.press("x")
    review.page.keyboard.type(REASON)
    review.do("Enter")
    assert (review.text(".count"), review.text(".verdict")) == ("3 of 3, none left", f"excluded: {REASON}")
    review.go("n")
    review.do("d")
    assert (review.text(".count"), review.text(".verdict")) == ("1 of 3, 1 left", "changed since the decision")
    review.do("u")
    assert review.text(".verdict") == "accepted"
    review.page.get_by_role("link", name="Cohort").first.click()
    assert review.text("header .quiet") == "2 of 3 subjects ok"
    reviews.close()

    expected = {"b": ("accepted", "10"), IDS[1]: ("corrected", "21"), "c": ("excluded", "")}
    for _ in range(2):
        rows = results(cohort)
        assert {name: (row["review"], row["size_mm"]) for name, row in rows.items()} == expected
        assert rows["c"]["reason"] == f"'{REASON}"
        toys.batch(cohort.parent, overwrite=True)


def test_a_second_reader_sees_no_edit_and_is_compared(reviews, cohort):
    regcore.analyze(cohort / "b", overrides={"analyses.toy-size.added_mm": 5})
    review = reviews.start(cohort, "Bo")
    for size, presses in ((10, 1), (20, 0), (30, 2)):
        assert review.measure("size_mm") == (size, "")
        assert review.page.locator(".corrected").count() == 0
        for _ in range(presses):
            review.do("d")
        (review.do if size == 30 else review.go)("a")
    assert review.page.request.get(review.page.url.replace("c/report.html", "results.csv")).status == 404
    reviews.close()
    rows, (agreement,) = results(cohort).values(), table(cohort / "agreement.csv")
    assert [(row["size_mm"], row["review_by_bo"]) for row in rows] == [
        ("15", "corrected"),
        ("20", "accepted"),
        ("30", "corrected"),
    ]
    assert (agreement["column"], agreement["n"]) == ("reader bo", "3")
    assert [float(agreement[key]) for key in ("bias", "sd")] == pytest.approx([2 / 3, np.std([4, 0, -2], ddof=1)], 1e-4)

    toys.batch(cohort.parent, seed=1)  # their copies are made again, with their edits
    assert reviews.start(cohort, "bo").measure("size_mm") == (11, "")


def test_two_tabs_cannot_overwrite_each_other_unseen(reviews, cohort):
    first = reviews.start(cohort)
    second = reviews.open(first.page.url)
    first.do("d")
    for key, size in (("d", 11), ("a", 12)):
        second.press(key)
        assert "Another tab or program has changed this subject" in second.settle()
        assert second.measure("size_mm")[0] == regcore.Result(cohort / "b").measures["size_mm"] == size
        first.do("d")
    assert not (cohort / "decisions.json").exists()


def test_a_result_that_changed_since_it_was_read_is_not_measured_again(cohort):
    stale = regcore.Result(cohort / "b")
    regcore.analyze(stale, overrides={"analyses.toy-size.added_mm": 1})
    with pytest.raises(regcore.InputError, match="meanwhile"):
        regcore.analyze(stale, overrides={"analyses.toy-size.added_mm": 2})


def test_the_cohorts_page_leads_to_each_report_and_back(browser, cohort):
    page = browser.new_page()
    page.goto((cohort / "cohort.html").as_uri())

    def listed():
        return page.locator(".listing tbody td:first-child").all_inner_texts()

    for order in (IDS, IDS[::-1]):
        page.get_by_role("button", name="size (mm)").click()
        assert listed() == list(order)
    page.get_by_label("filter").fill("OK 20.0")
    assert listed() == [IDS[1]]

    (plot := page.locator(".points img")).screenshot(path=cohort / "plot.png")
    pixels = np.asarray(Image.open(cohort / "plot.png").convert("RGB"), int)
    rows, columns = np.nonzero(pixels[..., 2] - pixels[..., 0] > 100)  # the three blue points
    middle = np.abs(rows - rows.mean()) < 20
    for name, own in (("c", rows < rows.min() + 20), (IDS[1], middle)):
        plot.hover(position=(point := {"x": columns[own].mean(), "y": rows[own].mean()}))
        assert page.locator(".points span").inner_text() == name
    plot.click(position=point)
    page.wait_for_selector(".measures")
    assert page.locator("h1").inner_text() == IDS[1]
    page.get_by_role("link", name="Cohort").click()
    page.wait_for_url((cohort / "cohort.html").as_uri())
    page.close()
