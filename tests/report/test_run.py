import numpy as np
import pytest
from playwright.sync_api import expect
from report import shop
from report.browser import chromium, open_page  # noqa: F401

from tagrover.report.page import Plot, Section, Table, plot_text, write_page
from tagrover.report.run import write_report
from tagrover.stock.listing import StockList
from tagrover.world import Event, Track

MARKUP = '</script><script>window.ran = 1</script><!--<a href="x"><b>&amp; %{x} {{ 1 }}'


@pytest.fixture
def report(tmp_path, open_page):  # noqa: F811
    def write_and_open(writer=write_report, **parts):
        writer(tmp_path / "report.html", **{"title": "Count", "figures": {}} | parts)
        return open_page(tmp_path / "report.html")

    return write_and_open


def trace(page, name, key, plot="map"):
    script = "([plot, name, key]) => Array.from(byId(plot).data.find((trace) => trace.name === name)[key])"
    return page.evaluate(script, [plot, name, key])


def headings(page):
    return page.locator("h2").all_inner_texts()


def hover(page, selector):
    marker = page.locator(selector).first
    marker.scroll_into_view_if_needed()
    box = marker.bounding_box()
    page.mouse.move(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
    return page.locator(".hovertext")


def test_a_whole_count_can_be_searched_filtered_and_marked(report):
    stock = shop.goods(1000)
    page = report(grid=shop.floor(), stock=stock, coverage=shop.coverage(), **shop.drive(300))
    assert headings(page) == ["Map", "Stock", "Timeline", "Check by hand", "Events"]
    assert len(trace(page, "found", "x")) == 920

    page.fill("#search", "3034-0000-0000-0000-0000-002f")
    expect(page.locator("#shown")).to_have_text("1 of 1,000 items")
    page.click("#stock tbody tr")
    assert trace(page, "mark", "x") + trace(page, "mark", "y") == pytest.approx(stock.position[47, :2])
    assert page.evaluate("byId('map').layout.annotations[0].ax") == pytest.approx(stock.previous[47, 0])

    page.click("#clear")
    page.select_option("#zone", label="Shelf 3")
    page.click("#statuses [value=missing]")
    expect(page.locator("#shown")).to_have_text("10 of 1,000 items")
    expect(page.locator("#map .scatterlayer .point")).to_have_count(10 + 5 + 2 + 240 + 150 + 1 + 1)
    page.select_option("#product", label="Product 4")
    expect(page.locator("#stock tbody tr")).to_have_count(1)

    page.locator("#checks tbody tr", has_text="Count it by hand").first.click()
    expect(page.locator("#stock tbody tr", has_text="unchecked")).to_have_count(10)

    page.uncheck("[data-layer=gaps]")
    expect(page.locator("#map image")).to_have_count(2)


def test_the_map_zooms_and_a_marker_can_be_clicked(report):
    page = report(stock=shop.goods(1))
    width = "byId('map').layout.xaxis.range[1] - byId('map').layout.xaxis.range[0]"
    before = page.evaluate(width)
    expect(hover(page, "#map .point")).to_contain_text("Product 0")
    page.mouse.down()
    page.mouse.up()
    expect(page.locator("#marked")).to_contain_text("Shelf 1")
    page.click("#map [data-title='Zoom in']")
    assert page.evaluate(width) == pytest.approx(before / 2)


def test_the_replay_goes_to_an_event_and_plays_on(report):
    drive = shop.drive(4800)
    page = report(grid=shop.floor(), **drive)
    assert headings(page) == ["Map", "Events", "Timeline"]
    assert min(trace(page, "fit to the map", "y", "timeline")) == pytest.approx(0.2)
    assert trace(page, "lost", "x", "timeline")[1:3] == pytest.approx([240, 240.5])
    assert trace(page, "path", "x").count(None) == 2  # no line is drawn across the kidnapping

    page.click("#events tbody tr")
    expect(page.locator("#caption")).to_have_text("240.0 s · lost")
    x, y, _ = drive["track"].map_from_base[2400]
    page.wait_for_timeout(200)
    assert trace(page, "robot", "x") == pytest.approx([x])
    ranges = np.hypot(np.subtract(trace(page, "scan", "x"), x), np.subtract(trace(page, "scan", "y"), y))
    assert (ranges.min(), ranges.max()) == pytest.approx((1.5, 3), abs=0.03)
    assert np.mean(trace(page, "particles", "y")) == pytest.approx(y, abs=0.1)
    page.click("#play")
    expect(page.locator("#caption")).to_contain_text("tracking")
    expect(page.locator("#timeline .js-line").first).to_be_attached()


def test_what_has_no_data_is_left_out(report):
    figures = {"Reads": 12345, "Error": np.float32(0.12345), "Unknown": np.nan, "Absent": None, "Missing": 0}
    page = report(figures=figures, track=Track.of([]), stock=StockList.blank([]))
    assert headings(page) == []
    assert page.locator("dd").all_inner_texts() == ["12,345", "0.123", "0"]

    unplaced = StockList.blank(["00AB", "00CD"])
    unplaced.status[:] = "found"
    page = report(stock=unplaced, events=[Event(5.0, "reader_down", "silence")])
    assert headings(page) == ["Stock", "Events"]
    assert page.locator("#stock th").all_inner_texts() == ["Status", "EPC", "Reads"]
    page.click("#stock tbody tr")
    page.click("#events tbody tr")
    expect(page.locator("#marked")).to_contain_text("no position")


def test_a_hundred_thousand_items_make_few_elements_and_all_can_be_reached(report):
    stock = shop.goods(100_000)
    page = report(grid=shop.floor(), stock=stock)
    assert page.locator("#stock tbody tr").count() < 200
    assert 500 < page.locator("#map .point").count() <= 5000
    page.locator("#stock th", has_text="x").first.click()
    expect(page.locator("#stock tbody tr").first).to_contain_text(stock.epc[stock.place[:, 0].argmin()])
    page.locator("#stock tbody tr").last.scroll_into_view_if_needed()
    expect(page.locator("#stock tbody tr")).to_have_count(160)
    page.fill("#search", stock.epc[-1])
    expect(page.locator("#map .point")).to_have_count(1)


def test_users_text_stays_text(report):
    stock = shop.goods(1)
    stock.product[:] = stock.zone[:] = stock.check[:] = stock.reason[:] = MARKUP
    page = report(
        title=MARKUP, figures={MARKUP: MARKUP}, notes=[MARKUP], stock=stock, events=[Event(0, "lost", MARKUP)]
    )
    page.click("#stock tbody tr")
    for selector in "h1", "dt", "dd", ".notes", "#stock", "#product", "#checks", "#events", "#marked":
        expect(page.locator(selector)).to_contain_text(MARKUP)
    expect(hover(page, "#map .point")).to_contain_text(MARKUP)
    assert page.evaluate("window.ran") is None
    assert page.locator("a[href=x]").count() == 0


def test_the_shell_shows_any_plots_and_tables(report):
    heat = Plot([{"type": "heatmap", "z": np.array([[1, 2, 3], [4, np.nan, 6]])}])
    line = Plot([{"x": np.arange(2), "y": [np.float32(0.5), np.nan]}], {"title": {"text": plot_text(MARKUP)}})
    section = Section("Fit", MARKUP, [heat, line], Table(["Port", "Gain"], [[MARKUP, 1.2345]]))
    page = report(write_page, sections=[section])
    assert page.evaluate("document.querySelector('.plot').data[0].z[1][2]") == 6
    expect(page.locator(".gtitle")).to_have_text(MARKUP)
    assert page.locator("td").all_inner_texts() == [MARKUP, "1.23"]
