"""Times writing and using the report, beside Plotly's own way to make such a page. Needs `chromium` on PATH.

python benchmarks/report_page.py [--picture docs/images/report.png]
"""

import argparse
import shutil
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from playwright.sync_api import sync_playwright

import tagrover
from tagrover.report.run import write_report

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from report import shop

# Each action is timed until the browser has painted its result.
TIMED = """async (action) => {
    const start = performance.now();
    await eval(action);
    await new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
    return performance.now() - start;
}"""
ACTIONS = {
    "Search": "byId('search').value = 'product 12'; stockView.filter()",
    "Show all again": "byId('clear').click()",
    "Sort by EPC": "byId('stock').querySelectorAll('th')[3].click()",
    "Redraw the markers": "stockView.drawMarkers()",
    "Mark an item": "stockView.mark(47)",
    "One moment of the replay": "player.show(9)",
}


def with_plotly_objects(path, grid, track, replay, **_):
    """The map, path and replay alone, as plotly.graph_objects would write them."""
    import plotly.graph_objects as go

    def dots(points):
        return go.Scatter(x=points[:, 0], y=points[:, 1], mode="markers")

    frames = [go.Frame(data=[dots(each.points()), dots(each.particles)], traces=[2, 3]) for each in replay.snapshots]
    floor = go.Heatmap(z=grid.cells, dx=grid.resolution, dy=grid.resolution)
    go.Figure([floor, dots(track.map_from_base), *[dots(np.zeros((0, 2)))] * 2], frames=frames).write_html(path)


def written(label, writer, path, **parts):
    start = time.process_time()
    writer(path, title=label, figures={}, **parts)
    print(f"| Write {label} | {time.process_time() - start:.2f} s, {path.stat().st_size / 1e6:.1f} MB |")


def open_page(playwright, path):
    browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
    page = browser.new_page(viewport={"width": 1500, "height": 880})
    page.goto(path.as_uri())
    page.wait_for_selector("body.ready")
    return page


def take_picture(folder, picture):
    """The demo's report, down to its timeline, with a moved item marked and the replay under way."""
    with sync_playwright() as playwright:
        page = open_page(playwright, tagrover.demo(out=folder / "demo").report)
        page.locator("#stock tbody tr", has_text="moved").nth(1).click()
        page.evaluate("byId('stock').scrollTop -= 90; scrollTo(0, 0); player.show(player.moments.length >> 1)")
        page.mouse.move(0, 0)
        page.wait_for_timeout(1000)
        box = page.locator("#timeline").bounding_box()
        page.screenshot(
            path=picture, full_page=True, clip={"x": 0, "y": 0, "width": 1500, "height": box["y"] + box["height"] + 22}
        )


def time_report(path):
    drive = shop.drive(4800) | {"grid": shop.floor()}
    print("| What | Measured |\n|---|---|")
    written("4,800 scans", write_report, path, **drive)
    written("their map, path and replay with plotly.graph_objects", with_plotly_objects, path, **drive)
    written(
        "the scans and 100,000 items", write_report, path, stock=shop.goods(100_000), coverage=shop.coverage(), **drive
    )
    with sync_playwright() as playwright:
        page = open_page(playwright, path)
        print(f"| Open that page | {page.evaluate('performance.now()') / 1000:.1f} s |")
        for label, action in ACTIONS.items():
            page.wait_for_timeout(1000)
            print(f"| {label} | {page.evaluate(TIMED, action):.0f} ms |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--picture", help="instead, save a screenshot of the demo's report here")
    picture = parser.parse_args().picture
    with tempfile.TemporaryDirectory() as folder:
        if picture:
            take_picture(Path(folder), picture)
        else:
            time_report(Path(folder) / "report.html")
