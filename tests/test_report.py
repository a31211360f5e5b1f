"""The report in a real browser."""

import os
import shlex
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import sync_playwright
from sklearn.neighbors import KNeighborsRegressor

import biasvar
from biasvar.analysis.cells import with_error
from biasvar.cli import main
from biasvar.report.figures import catalogue
from biasvar.report.page import recipe
from biasvar.report.page import render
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


def printed(page, position):
    return [
        text.replace("−", "-")
        for text in page.locator(f"#table tbody td:nth-child({position})").all_inner_texts()
    ]


def rounded(ds, name):
    return [with_error(*pair) for pair in zip(ds[name].values, ds[f"{name}_se"].values, strict=True)]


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

    assert printed(page, 4) == rounded(cell, "variance")
    assert column("coefficients", 2) == pytest.approx(cell.coef_mean.sel(term=0).values, rel=1e-3)
    page.select_option("#along", label="penalty λ")
    page.select_option("#degree", label="3")
    assert printed(page, 2) == rounded(ds.sel(sample_size=30, degree=3, data_noise_sd=0.5), "expected_error")
    for data in ("sample size m", "data.noise.sd"):
        page.select_option("#along", label=data)
        assert "lowest" not in page.inner_text("#reading")
        assert page.locator("#table tr.best").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert page.evaluate("[...document.images].every(image => image.naturalWidth > 500)")
    assert (complaints, [request for request in requests if not request.startswith("data:")]) == ([], [url])

    run = shlex.split(page.inner_text("#commands").splitlines()[0])
    Path(run[2]).write_text(page.inner_text("#study"), encoding="utf-8")
    assert ds.digest in cli(*run[1:]).out


@pytest.mark.filterwarnings("ignore:.*takes only numbers")
def test_a_joint_study_on_a_frame_with_folds_is_explored_and_reproduced(browser, monkeypatch):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({NAME: rng.normal(size=60), "site": rng.choice(["<b>", "<i>"], 60)})
    frame["y"] = 2 * frame[NAME] + rng.normal(size=60)
    line, knn = {"axes": {"degree": 1}}, KNeighborsRegressor(8)
    ds = biasvar.run(
        {
            "data": {"table": frame, "x": [NAME, "site"], "y": "y", "resample": "disjoint"},
            "test": {"folds": 3},
            "models": {NAME: line, "twin": line, "knn": {"estimator": knn}, "bare": {"axes": {"degree": 0}}},
            "grid": {"sample_size": [10, 40], "replicates": 4},
            "keep": {"coefficients": True},
        }
    )
    # The figures have tests of their own, and take most of the time.
    monkeypatch.setattr(catalogue, "applicable", lambda _: {})
    Path("r.html").write_text(render(ds), encoding="utf-8")
    page, complaints = browser.new_page(), []
    for event in ("console", "pageerror", "dialog"):
        page.on(event, lambda message: complaints.append(message))
    page.goto(Path("r.html").resolve().as_uri())
    assert page.locator("#table tbody th").all_inner_texts() == list(ds.candidate.values)
    assert printed(page, 4) == rounded(ds.sel(sample_size=10), "variance")
    assert printed(page, 6) == printed(page, 2) == rounded(ds.sel(sample_size=10), "expected_error")
    assert page.locator("#parts polyline").count() == 0
    assert {NAME, "site=<i>"} <= set(page.locator("#coefficients thead th").all_inner_texts())
    assert "the table being a sample" in page.inner_text("#coverage")
    page.select_option("#sample_size", label="40")
    assert printed(page, 4) == ["not split"] * 4
    assert f"too close to tell apart: {NAME}(degree=1); twin(degree=1)" in page.inner_text("#reading")
    assert page.locator("#table tr.best").count() == biasvar.analysis.rank(ds).tied.sel(sample_size=40).sum()
    assert complaints == []

    Path("study.toml").write_text(page.inner_text("#study"), encoding="utf-8")
    script = page.inner_text("#script").replace("...", "frame", 1).replace("...", "knn", 1)
    exec(script, {"frame": frame, "knn": knn})
    assert page.inner_text("#commands") == "biasvar report results/study.zarr -o study.html"
    assert biasvar.load("results/study.zarr").digest == ds.digest


def test_the_recipe_names_the_test_file_too():
    document = {"name": "s", "data": {"file": "a.csv"}, "test": {"file": "b.csv"}}
    assert (recipe.files(document), recipe.script(document)) == (["a.csv", "b.csv"], "")
