"""Fixtures that open a page in headless Chromium, with no network."""

import os
import shutil

import pytest
from playwright.sync_api import sync_playwright


@pytest.fixture(scope="module")
def chromium():
    program = shutil.which("chromium")
    if program is None and not os.environ.get("CI"):
        pytest.skip("chromium is not on PATH")
    assert program, "CI needs chromium on PATH"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def open_page(chromium):
    """Opens a file and waits for its plots. The test fails if the page asks for anything or logs an error."""
    context = chromium.new_context(offline=True, viewport={"width": 1440, "height": 1000})
    faults = []

    def open_file(path):
        page, own = context.new_page(), (path.as_uri(), "data:", "blob:")
        page.on("request", lambda request: request.url.startswith(own) or faults.append(f"request: {request.url}"))
        page.on("console", lambda message: message.type != "error" or faults.append(f"console: {message.text}"))
        page.on("pageerror", lambda error: faults.append(f"error: {error}"))
        page.goto(path.as_uri())
        assert not faults
        page.wait_for_selector("body.ready")
        return page

    yield open_file
    context.close()
    assert not faults
