"""Reports in a real browser."""

import contextlib
import io
import shutil
from pathlib import Path

import pandas as pd
from playwright.sync_api import sync_playwright

from biasvar.analysis.cells import prepared
from biasvar.report.page import render
from support import need

MARKUP = "</script><img src=x onerror=alert(1)> $$a^$$ & co"
DESKTOP, PHONE = 1280, 375
OFFLINE = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
]


@contextlib.contextmanager
def chromium():
    path = shutil.which("chromium-browser") or shutil.which("google-chrome")
    if path is None:
        need("chromium")
        path = shutil.which("chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=OFFLINE)


@contextlib.contextmanager
def firefox():
    """Playwright drives only its own build. This one saves downloads in the current folder."""
    from selenium import webdriver

    need("geckodriver", "firefox-esr")
    options = webdriver.FirefoxOptions()
    options.binary_location = shutil.which("firefox-esr")
    options.add_argument("--headless")
    options.set_preference("browser.download.folderList", 2)
    options.set_preference("browser.download.dir", str(Path.cwd()))
    options.set_preference("network.dns.disabled", True)
    with webdriver.Firefox(options, webdriver.FirefoxService(shutil.which("geckodriver"))) as driver:
        driver.set_window_size(DESKTOP, 900)
        yield driver


def written(ds, path="report.html", **options):
    Path(path).write_text(render(prepared(ds), **options).html, encoding="utf-8")
    return Path(path).resolve().as_uri()


@contextlib.contextmanager
def opened(browser, url, width=DESKTOP, **options):
    """The page must make no complaint, ask for nothing but the test's own files, and fit its window."""
    context = browser.new_context(
        viewport={"width": width, "height": 800}, has_touch=width == PHONE, **options
    )
    page, complaints, requests = context.new_page(), [], []
    page.set_default_timeout(120_000)
    for event in ("console", "pageerror", "dialog"):
        page.on(event, lambda message: complaints.append(repr(message)))
    page.on("request", lambda request: requests.append(request))
    page.goto(url)
    try:
        yield page
        assert complaints == [], complaints
        others = [own.url for own in requests if not own.is_navigation_request()]
        assert [url for url in others if not url.startswith(("data:", "blob:"))] == []
        assert page.evaluate("document.documentElement.scrollWidth") <= width
    finally:
        context.close()


def slide(page, dim, position):
    page.locator(f"#axis-{dim}").fill(str(position))


def csv_of(page, chart, button="CSV", **options):
    with page.expect_download() as download:
        page.locator(f"#chart-{chart}").get_by_role("button", name=button, exact=True).click()
    text = Path(download.value.path()).read_text(encoding="utf-8-sig")
    return pd.read_csv(io.BytesIO(text.encode()), engine="pyarrow", **options)


def drawn(page, chart, layer):
    """What Bokeh holds for one layer of a chart."""
    script = "([chart, layer]) => ({...charts.get(chart).canvas.sources[layer].data})"
    return page.evaluate(script, [chart, layer])


def readout(page, chart):
    return page.inner_text(f"#chart-{chart} .readout")


def column(page, position):
    return page.locator(f"#table tbody td:nth-child({position})").all_inner_texts()
