"""Headless Chromium, watched for errors and for requests that leave the site."""

from contextlib import contextmanager

from support.needs import missing, program

FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@contextmanager
def chromium():
    try:
        from playwright.sync_api import sync_playwright
    except ImportError:
        missing("playwright is not installed")
    path = program("chromium")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=path, args=FLAGS)
        try:
            yield browser
        finally:
            browser.close()


class Reader:
    """A browser tab on a site. `complaints` holds all that went wrong in it."""

    def __init__(self, browser, root, **options):
        self.root, self.complaints, self.requests = root, [], []
        self.page = browser.new_page(**options)
        self.page.set_default_timeout(90_000)
        self.page.on("pageerror", lambda error: self.complaints.append(error.stack or str(error)))
        self.page.on("console", self._heard)
        self.page.on("request", self._requested)

    def _heard(self, message):
        if message.type == "error":
            self.complaints.append(message.text)

    def _requested(self, request):
        self.requests.append(request.url)
        if not request.url.startswith((self.root, "blob:", "data:")):
            self.complaints.append(f"outside request: {request.url}")

    def open(self, page="index.html"):
        with self.redrawing():
            self.page.goto(self.root + page)
        return self.page

    def click(self, locator):
        with self.redrawing():
            locator.click()

    def choose(self, name, value):
        with self.redrawing():
            self.page.select_option(f"select[name={name}]", value)

    @contextmanager
    def redrawing(self):
        """The page takes this mark off when it has drawn everything."""
        self.page.evaluate("document.body.setAttribute('aria-busy', 'true')")
        yield
        self.page.wait_for_selector("body:not([aria-busy])")

    def chart(self, title):
        heading = self.page.get_by_role("heading", name=title, exact=True)
        return self.page.locator("figure", has=heading)

    def traces(self, title):
        """What plotly was given to draw, by name."""
        traces = self.chart(title).locator(".plot").evaluate("plot => plot.data")
        return {trace.get("name"): trace for trace in traces}
