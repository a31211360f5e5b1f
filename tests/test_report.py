"""The report in a real browser."""

import os
import shlex
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright

import biasvar
from biasvar.cli import main
from support import study

NAME = "</script><img src=x onerror=alert(1)> $a^$ & co"
OFFLINE = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
]


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    document = study(
        name=NAME,
        degree=[0, 1, 3, 9],
        sample_size=[10, 30],
        vary={"data.noise.sd": [0.1, 0.5]},
        keep={"coefficients": True},
    )
    ds = biasvar.run(document, store=folder / "s.zarr")
    assert main(["report", str(folder / "s.zarr"), "-o", str(folder / "r.html")]) == 0
    return ds, (folder / "r.html").as_uri()


@pytest.fixture
def browser():
    path = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if path is None:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("no Chromium found")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=OFFLINE)


def number(text):
    return float(text.split(" ±")[0].replace("−", "-"))


@pytest.mark.parametrize("width", [1280, 375])
def test_the_controls_work_offline_and_without_errors(report, browser, width, cli):
    ds, url = report
    page, complaints, requests = browser.new_page(viewport={"width": width, "height": 800}), [], []
    for event in ("console", "pageerror", "dialog"):
        page.on(event, lambda message: complaints.append(message))
    page.on("request", lambda request: requests.append(request.url))
    page.goto(url)
    assert page.inner_text("h1") == NAME
    assert "Heavy tails" in page.inner_text("#warnings")
    for dim, text in {"sample_size": "30", "lam": "0.1", "data_noise_sd": "0.5"}.items():
        page.select_option(f"#{dim}", label="0" if dim == "lam" else "10" if dim == "sample_size" else "0.1")
        before = page.inner_html("#parts")
        page.select_option(f"#{dim}", label=text)
        assert page.inner_html("#parts") != before
    cell = ds.sel(sample_size=30, lam=0.1, data_noise_sd=0.5)

    def column(table, position):
        return [
            number(text)
            for text in page.locator(f"#{table} tbody td:nth-child({position})").all_inner_texts()
        ]

    assert column("table", 4) == pytest.approx(cell.variance.values, rel=1e-3)
    assert column("coefficients", 2) == pytest.approx(cell.coef_mean.sel(term=0).values, rel=1e-3)
    page.select_option("#along", label="penalty λ")
    page.select_option("#degree", label="3")
    assert column("table", 2) == pytest.approx(
        ds.expected_error.sel(sample_size=30, degree=3, data_noise_sd=0.5).values, rel=1e-3
    )
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert page.evaluate("[...document.images].every(image => image.naturalWidth > 500)")
    assert (complaints, [request for request in requests if not request.startswith("data:")]) == ([], [url])

    run = shlex.split(page.inner_text("#commands").splitlines()[0])
    Path(run[2]).write_text(page.inner_text("#study"), encoding="utf-8")
    assert ds.digest in cli(*run[1:]).out
