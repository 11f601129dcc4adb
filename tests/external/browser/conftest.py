from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from tests.external.browser.chromium import chromium

# The limit only ends a test that has failed.
expect.set_options(timeout=30_000)


class Tab:
    """A page, with all that it has asked for and complained of."""

    def __init__(self, context):
        self.page = context.new_page()
        self.urls = []
        self.complaints = []
        self.origins = set()
        self.expects_failed_calls = False
        self.page.on("request", lambda request: self.urls.append(request.url))
        self.page.on("pageerror", lambda error: self.complaints.append(str(error)))
        self.page.on("dialog", lambda dialog: self.complaints.append(dialog.message))
        self.page.on("console", self.hear)

    def hear(self, message):
        if not (self.expects_failed_calls and message.text.startswith("Failed to load resource")):
            self.complaints.append(message.text)

    def open(self, url):
        self.origins.add(urlsplit(url).netloc)
        self.page.goto(url)
        return self

    def __call__(self, selector, text=None):
        return self.page.locator(selector, has_text=text)

    def attempt(self, gold, response, scorer=""):
        self("#gold").fill(gold)
        self("#scorer").fill(scorer)
        self("#response").fill(response)
        self("#response").press("Control+Enter")
        return self("#outcome")


@pytest.fixture(scope="session")
def browser():
    with chromium() as started:
        yield started


@pytest.fixture
def tab(browser, cluster):
    """It closes before the cluster does. No test may leave an error, or call another origin."""
    context = browser.new_context(viewport={"width": 1200, "height": 800})
    opened = Tab(context)
    yield opened
    context.close()
    assert opened.complaints == []
    called = {urlsplit(url).netloc for url in opened.urls if not url.startswith("data:")}
    assert called == opened.origins
