"""The viewer in a real browser."""

import numpy as np
import pytest

from regcore import Check, Film, Grid, Picture, Section, render_page
from regcore_standard.viewer import page_of
from regcore_standard.viewer.page import document
from tests.grids import oblique_grid
from tests.standard.viewer import scene
from tests.standard.viewer.scene import block

WHITE, BLACK, RED = (255, 255, 255), (0, 0, 0), (255, 0, 0)
MIDDLE = np.array([3.5, 2.5])
TEXT = """</script><img src=x onerror=alert(1)><!-- "'&amp; ${1} #%41 ü"""


@pytest.fixture
def shown(open_report, tmp_path):
    def opened(*items, **more):
        (tmp_path / "a.html").write_text(page_of(document("a", [Section("A", items)]), **more), "utf-8")
        return open_report(tmp_path / "a.html")

    return opened


def like(colours, *expected):
    np.testing.assert_allclose(colours, expected, atol=30)


@pytest.mark.parametrize(
    "grid",
    [
        oblique_grid((48, 40, 3), (1.0, 1.5, 8.0), True),
        oblique_grid((48, 3, 40), (1.5, 8.0, 1.0), False),
        Grid((3, 48, 40), [[0, 0, 1.5, 0], [0, 1, 0, 0], [8, 0, 0, 0], [0, 0, 0, 1]]),
    ],
)
def test_outlines_lie_on_their_pixels_and_a_click_names_the_voxel(shown, grid):
    report = shown(scene.viewer(grid=grid))
    report.press("ArrowRight", "ArrowRight", "ArrowDown", "+")
    assert (report.state["frame"], report.state["slice"]) == (2, 2)
    corner = block(2, 2)
    places = [(0.4, 2), (-0.5, 2), (-1.4, 2), (3, 4.6), (3, 5.5), (3, 6.4)]
    like(report.colours_at(*(corner + places)), WHITE, RED, BLACK, WHITE, RED, BLACK)
    report.ask("viewer.addEventListener('pointer', ({ detail }) => (window.seen = detail))")
    report.page.mouse.click(*report.place_of(corner))
    expected = np.insert(corner, grid.slice_axis, 2)
    assert report.ask("[seen.series, seen.frame]") == ["main", 2]
    np.testing.assert_allclose(report.ask("seen.voxel"), expected, atol=0.15)
    # The patient's left is on the right, as a radiologist views these nearly axial slices.
    if grid.slice_axis == 0:
        assert report.place_of((0, 0))[0] > report.place_of((0, 9))[0]


def test_play_window_switches_and_maps(shown):
    report = shown(scene.viewer())
    assert report.text(".single .stage").split("\n") == ["slice 1", "frame 0 · start"]
    report.click("Edge")
    report.press(*"[" * 12)
    assert report.state["level"] == 1
    like(report.colours_at(block(0, 1) + MIDDLE, block(0, 1) + np.array([-0.5, 2])), (128, 128, 128), (64, 64, 64))
    report.press("0", "m")
    assert report.state["frame"] == 3
    like(report.colours_at(block(3, 1) + MIDDLE), scene.SCALE.colours(7.5))
    report.page.mouse.move(*report.place_of(block(3, 1) + MIDDLE))
    assert float(report.text(".readout")) == pytest.approx(7.5, abs=0.03)
    report.press(" ")
    # At every repaint: a selector is tried twice a second, which can keep step with the film.
    report.page.wait_for_function("() => document.querySelector('.single .bottom').textContent.includes('frame 1')")


def test_the_gallery_has_every_slice_in_the_named_frames_and_leads_to_each(shown):
    report = shown(scene.viewer())
    report.click("All slices")
    tiles = report.page.locator(".cards .stage")
    assert tiles.locator(".bottom").all_inner_texts() == ["frame 0 · start", "frame 3 · late"] * scene.SLICES
    tiles.nth(5).click()
    assert [report.state[key] for key in ("slice", "frame", "gallery")] == [2, 3, ""]


def test_a_region_is_chosen_everywhere_at_once(shown):
    report = shown(scene.viewer())
    chart = "Chart.getChart(document.querySelector('.chart canvas'))"
    assert report.text(".reading") == "All: 5.0"
    report.page.locator(".bullseye g[aria-label='1 top'] text").click()
    assert (report.state["slice"], report.text("tr.chosen").split("\t")[0]) == (2, "1 top")
    assert report.text(".reading").split("\n") == ["1 top: 7.5", "7 to 8"]
    assert report.ask(f"{chart}.legend.legendItems.map((item) => item.text).sort()") == ["1 top", "all"]
    report.press("Escape")
    report.page.mouse.click(*report.place_of(block(0, 2) + MIDDLE))
    assert report.state["region"] == "1 top"
    place = report.ask(
        f"(({{ x, y }}) => ({{ x: x.getPixelForValue(30), y: y.getPixelForValue(7.5) }}))({chart}.scales)"
    )
    report.page.locator(".chart canvas").click(position=place)
    report.page.wait_for_selector("tr.chosen:has-text('2 low')")
    assert report.state["frame"] == 3


def test_an_editor_takes_the_pointer_draws_and_shows_a_new_document(shown):
    editor = """
        import { page } from "regcore/page.js";
        page.addEventListener("show", () => page.viewers.forEach((viewer) => {
          viewer.editing.append("editing");
          viewer.addEventListener("pointer", (event) => event.preventDefault());
          viewer.addEventListener("draw", ({ detail: { stage, context } }) => {
            context.fillStyle = "#00f";
            context.fill(stage.pathOf([[[30, 25], [40, 25], [35, 33]]]));
          });
          viewer.redraw();
        }));"""
    report = shown(scene.viewer(), modules={"review/edit.js": editor})
    report.press("ArrowDown", "ArrowRight")
    report.page.mouse.click(*report.place_of(block(1, 2) + MIDDLE))
    assert report.state["region"] == ""
    (line,) = report.ask("viewer.outlines('Edge')")["Edge"]
    np.testing.assert_array_equal(
        [np.min(line, axis=0), np.max(line, axis=0)], block(1, 2) + np.array([(-0.5, -0.5), (7.5, 5.5)])
    )
    report.ask("report.show(given)", document("b", [Section("B", [scene.viewer(outlines=[])])]))
    assert [report.text("h1"), report.text(".editing"), report.state["slice"], report.state["frame"]] == [
        "b",
        "editing",
        2,
        1,
    ]
    like(report.colours_at((35, 28), block(1, 2) + MIDDLE), (0, 0, 255), WHITE)


def test_text_stays_text_and_a_film_plays(open_report, tmp_path):
    film = Film([Picture.from_array(np.zeros((4, 4), np.uint8), f"{TEXT} {n}") for n in range(2)], TEXT)
    viewer = scene.viewer(TEXT, title=TEXT, notes={(0, 1): TEXT})
    checks = [Check("fine", True, "so"), Check(TEXT, False, TEXT)]
    (tmp_path / "a.html").write_text(render_page(TEXT, [Section(TEXT, [viewer, film])], TEXT, checks), "utf-8")
    report = open_report(tmp_path / "a.html")
    for selector in ("h1", ".checks summary", ".images .tabs", ".single .bottom", ".panels .tabs", ".panel table"):
        assert TEXT in report.text(selector), selector
    assert report.page.locator("img").count() == 2
    assert report.page.locator(".checks td").first.text_content() == "flagged"
    report.page.wait_for_selector(".film img:nth-child(2):visible")


def test_the_policy_runs_no_other_script_and_reaches_no_address(browser, tmp_path):
    own = document("a", [Section("A", [scene.viewer()])])
    own["html"] += "<script>window.ran = true</script><script src='data:,window.ran = true'></script>"
    (tmp_path / "a.html").write_text(page_of(own), "utf-8")
    page = browser.new_page()
    page.goto((tmp_path / "a.html").as_uri())
    page.wait_for_selector("main[data-drawn]")
    assert page.evaluate("fetch('data:,a').then(() => 'reached', () => window.ran ?? 'refused')") == "refused"


def test_it_fits_a_phone_and_prints_what_its_tabs_hide(shown):
    first = scene.viewer()
    report = shown(type(first)(first.views, {"One": ["first"], **first.panels}))
    report.page.set_viewport_size({"width": 400, "height": 800})
    assert report.ask("document.documentElement.scrollWidth") <= 400
    parts = [report.page.locator(selector) for selector in (".chart canvas", ".bullseye svg", ".cards canvas >> nth=5")]
    assert not any(part.is_visible() for part in parts)
    report.ask("dispatchEvent(new Event('beforeprint'))")
    report.page.emulate_media(media="print")
    assert all(part.is_visible() for part in parts)
