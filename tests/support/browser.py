"""Headless browsers. Chromium is watched for errors and for requests that leave the site."""

from contextlib import contextmanager
from pathlib import Path

from support.needs import TOOLS, missing, program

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


@contextmanager
def firefox():
    """Debian's own, which playwright cannot drive."""
    try:
        from selenium import webdriver
    except ImportError:
        missing("selenium is not installed")
    options = webdriver.FirefoxOptions()
    options.binary_location = program("firefox-esr")
    options.add_argument("-headless")
    options.set_preference("network.dns.disabled", True)  # It has no business outside the site.
    with webdriver.Firefox(options, webdriver.FirefoxService(program("geckodriver"))) as driver:
        yield driver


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

    def barriers(self):
        """What axe finds against the page's accessibility, by rule."""
        script = TOOLS / "node/node_modules/axe-core/axe.min.js"
        if not script.exists():
            missing("axe-core is not installed")
        if not self.page.evaluate("'axe' in window"):
            self.page.add_script_tag(path=script)
        # Plots are pictures with a label, and checking their thousands of shapes takes long.
        check = "axe.run({exclude: '.plot > *'}, {resultTypes: ['violations'], preload: false})"
        found = self.page.evaluate(f"{check}.then((result) => result.violations)")
        return {rule["id"]: [node["html"] for node in rule["nodes"][:3]] for rule in found}

    def chart(self, title):
        heading = self.page.get_by_role("heading", name=title, exact=True)
        return self.page.locator("figure", has=heading)

    def traces(self, title):
        """What plotly was given to draw, by name."""
        traces = self.chart(title).locator(".plot").evaluate("plot => plot.data")
        return {trace.get("name"): trace for trace in traces}


def words(locator):
    return " ".join(locator.inner_text().split())


def click_point(chart, trace_name, index):
    """With the mouse, where plotly has drawn it."""
    plot = chart.locator(".plot")
    plot.scroll_into_view_if_needed()
    find = """(plot, [name, index]) => {
        const trace = [...plot.querySelectorAll(".scatterlayer .trace")]
            .find((node) => node.__data__[0].trace.name === name);
        const box = [...trace.querySelectorAll(".point")].at(index).getBoundingClientRect();
        return [box.x + box.width / 2, box.y + box.height / 2];
    }"""
    x, y = plot.evaluate(find, [trace_name, index])
    chart.page.mouse.move(x, y)
    chart.locator(".hovertext").wait_for()
    chart.page.mouse.click(x, y)
    details = chart.locator(".point-details")
    details.wait_for()
    return details


def download(reader, title, button):
    with reader.page.expect_download() as saving:
        reader.chart(title).get_by_role("button", name=button).click()
    return Path(saving.value.path()).read_text("utf-8-sig")
