import asyncio
import os
import threading
from contextlib import ExitStack

import pytest
from playwright.sync_api import sync_playwright

from benchmarks.browser import CHROMIUM_PATH, launch_chromium, open_page
from refsep.widgets.annotator.server import Site
from refsep.widgets.annotator.workspace import Workspace

PHOTO_SHAPE = 96, 128


@pytest.fixture(scope="session")
def require():
    """Skip a test that lacks a program, except in CI, where that is a failure."""

    def check(is_available, name):
        if not is_available:
            (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"needs {name}")

    return check


@pytest.fixture(scope="module")
def playwright():
    with sync_playwright() as playwright:
        yield playwright


@pytest.fixture(scope="module")
def browser(playwright, require):
    require(CHROMIUM_PATH, "chromium on the PATH")
    with launch_chromium(playwright) as browser:
        yield browser


@pytest.fixture
def start_site():
    """Serve photos from a thread of this process, which keeps the models loaded between tests."""
    loop = asyncio.new_event_loop()
    thread = threading.Thread(target=loop.run_forever)
    thread.start()
    sites = []

    def call_in_loop(function, *arguments):
        async def call():
            return function(*arguments)

        return asyncio.run_coroutine_threadsafe(call(), loop).result()

    def start(photos, **options):
        sites.append(call_in_loop(Site, Workspace(photos, **options)))
        return sites[-1].url

    yield start
    for site in sites:
        call_in_loop(site.close)
    loop.call_soon_threadsafe(loop.stop)
    thread.join()
    loop.close()


@pytest.fixture
def open_tab(start_site, browser):
    tabs = []

    def open_url(url, shape=PHOTO_SHAPE, **options):
        tabs.append(stack.enter_context(open_page(browser, url, shape, **options)))
        return tabs[-1]

    with ExitStack() as stack:
        yield open_url
    for tab in tabs:
        assert tab.errors == []
        assert all(url.startswith(("http://127.0.0.1:", "blob:")) for url in tab.requested_urls)


@pytest.fixture
def tab(open_tab, start_site, photo_path):
    return open_tab(start_site(photo_path))


@pytest.fixture
def get_saved(tab, photo_path, read_saved):
    def get():
        tab.wait_for_preview()
        return read_saved(photo_path)

    return get
