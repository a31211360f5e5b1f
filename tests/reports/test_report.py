"""The report in a real browser."""

import re
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor

import biasvar
from biasvar.cli import main
from biasvar.report.names import with_error
from biasvar.report.page import recipe
from browsing import DESKTOP, MARKUP, PHONE, column, csv_of, drawn, opened, readout, slide, written
from support import WORKFLOWS, linear_study, study, words

widths = pytest.mark.parametrize("width", [DESKTOP, pytest.param(PHONE, marks=pytest.mark.slow)])


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    document = study(
        name=MARKUP, degree=[0, 1, 3, 9], sample_size=[10, 30], vary={"data.noise.sd": [0.1, 0.5]}
    )
    ds = biasvar.run(document, store=folder / "s.zarr")
    assert main(["report", str(folder / "s.zarr"), "-o", str(folder / "r.html")]) == 0
    return ds, (folder / "r.html").as_uri()


def replayed(ds, **which):
    data = biasvar.replay(ds, **which)
    return data.x.values, data.y.values


def rounded(ds, name):
    pairs = zip(np.atleast_1d(ds[name]), np.atleast_1d(ds[f"{name}_se"]), strict=True)
    return [with_error(*pair) for pair in pairs]


@widths
def test_the_page_and_its_csv_give_the_stores_numbers(report, browser, width):
    ds, url = report
    with opened(browser, url, width) as page:
        assert page.inner_text("h1") == MARKUP
        for dim in ("sample_size", "lam", "data_noise_sd"):
            slide(page, dim, 1)
        cells = ds.sel(sample_size=30, lam=0.1, data_noise_sd=0.5)
        assert column(page, 4) == rounded(cells, "variance")
        assert drawn(page, "decomposition", "lines")["ys"][0] == cells.expected_error.values.tolist()
        for chart, names in {
            "decomposition": ["bias2", "variance_se", "noise"],
            "train_test": ["train_error_sem"],
        }.items():
            table = csv_of(page, chart)
            assert table.degree.tolist() == [0, 1, 3, 9]
            for name in names:
                np.testing.assert_array_equal(table[name], cells[name])
        tiles = csv_of(page, "heatmap").set_index(["degree", "lam"]).expected_error.to_xarray()
        np.testing.assert_array_equal(tiles, ds.expected_error.sel(sample_size=30, data_noise_sd=0.5))

        page.select_option("#along", label="penalty λ")
        slide(page, "degree", 2)
        assert column(page, 2) == rounded(
            ds.sel(sample_size=30, degree=3, data_noise_sd=0.5), "expected_error"
        )
        assert page.evaluate(
            "[...document.querySelectorAll('.scroll')].every(s => s.scrollWidth <= s.clientWidth)"
        )


def test_the_answer_for_every_sample_size_needs_no_javascript(report, browser, cli):
    ds, url = report
    with opened(browser, url, java_script_enabled=False) as page:
        cards = iter(page.locator("#cases .card").all_inner_texts())
        for sd in (0.1, 0.5):
            for size in (10, 30):
                case, card = ds.sel(data_noise_sd=sd, sample_size=size), next(cards)
                best = case.isel(case.expected_error.argmin(...))
                assert f"With {size} training points" in card
                assert f"of those tried degree {int(best.degree)}, λ {float(best.lam):g}" in words(card)
                assert all(rounded(best, name)[0] in card for name in ("expected_error", "bias2", "variance"))
                assert rounded(best, "expected_error")[0] in page.inner_text("#tables")
        assert "a heavy tail" in page.inner_text("#warnings")
        assert not page.locator("#table").is_visible()
        run = shlex.split(page.inner_text("#commands").splitlines()[0])
        Path(run[2]).write_text(page.inner_text("#study"), encoding="utf-8")
    assert ds.digest in cli(*run[1:]).out


@widths
def test_drawn_fits_are_refits_of_the_replayed_data(report, browser, width):
    ds, url = report
    with opened(browser, f"{url}#degree=3&lam=0&sample_size=30&data_noise_sd=0.5", width) as page:
        for sample, (degree, place) in enumerate([(3, 2), (9, 3), (1, 1)]):
            slide(page, "degree", place)
            x, y = replayed(ds, replicate=sample, sample_size=30, data_noise_sd=0.5)
            lines, marks = drawn(page, "fits", "lines"), drawn(page, "fits", "marks")
            assert (marks["x"], marks["y"]) == (np.ravel(x).tolist(), y.tolist())
            refit = np.polynomial.Polynomial.fit(np.ravel(x), y, degree)(np.array(lines["xs"][-1]))
            np.testing.assert_allclose(lines["ys"][-1], refit, rtol=1e-6, atol=1e-6)
            np.testing.assert_allclose(csv_of(page, "fits")[f"fit_{sample + 1}"], refit, rtol=1e-6, atol=1e-6)
            page.click("#another")


@widths
def test_back_and_reload_keep_the_view(report, browser, width):
    def view():
        controls = page.evaluate("[...document.querySelectorAll('input, select')].map(own => own.value)")
        return (
            controls,
            page.inner_text("#reading"),
            drawn(page, "decomposition", "lines"),
            drawn(page, "fits", "marks"),
        )

    Path("other.html").write_text("<p>Another page")
    with opened(browser, report[1], width) as page:
        default = view()
        slide(page, "sample_size", 0)
        page.select_option("#along", label="penalty λ")
        page.select_option("#scale", label="linear")
        page.click("#another")
        chosen = view()
        assert all(a != b for a, b in zip(chosen, default, strict=True))
        page.goto(Path("other.html").resolve().as_uri())
        page.go_back()
        assert view() == chosen
        page.reload()
        assert view() == chosen
        page.locator("#cases a.view").nth(1).click()
        page.wait_for_selector("#reading:has-text('sample size 30')")
        assert "lowest" in page.inner_text("#reading")
        page.go_back()
        page.wait_for_selector("#reading:has-text('sample size 10')")
        assert view() == chosen
        page.goto(f"{report[1]}#degree=<b>&-along=nothing&-sample=-4&-model=x")
        page.wait_for_selector("#reading:has-text('sample size 30')")
        assert view() == default


@widths
def test_values_are_read_by_pointer_and_keyboard_and_flags_follow_them(report, browser, width):
    ds, url = report
    cells = ds.sel(sample_size=10, lam=0, data_noise_sd=0.1)
    assert cells.heavy_tail.sel(degree=9)
    assert not cells.heavy_tail.sel(degree=0)
    texts = rounded(cells, "expected_error")
    with opened(browser, f"{url}#degree=1&lam=0&sample_size=10&data_noise_sd=0.1", width) as page:
        page.wait_for_function("() => [...charts.values()].every(chart => chart.canvas.view)")
        plot = page.locator("#chart-decomposition .plot")
        (plot.tap if width == PHONE else plot.hover)(
            position={"x": plot.bounding_box()["width"] - 60, "y": 200}
        )
        assert f"expected error: {texts[3]} ⚠" in readout(page, "decomposition")
        assert "heavy tail" in readout(page, "decomposition")
        assert column(page, 2)[3] == f"{texts[3]} ⚠"
        plot.press("End")
        plot.press("Enter")
        assert "do not trust" in page.inner_text("#reading")
        plot.press("Home")
        assert f"expected error: {texts[0]}\n" in readout(page, "decomposition")
        for other in page.locator("figure").all():
            other.locator(".plot").press("Home")
            before = other.locator(".readout").inner_text()
            other.locator(".plot").press("ArrowRight")
            assert other.locator(".readout").inner_text() != before

        pairs = (10.0 ** np.random.default_rng(0).uniform(-12, 12, (500, 2))).tolist()
        pairs = [pair for pair in pairs if pair[1] > 1e-11 * pair[0] and pair[1] < 1e5]
        assert page.evaluate("pairs => pairs.map(pair => withError(...pair))", pairs) == [
            with_error(*pair) for pair in pairs
        ]


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.*takes only numbers")
def test_several_models_on_a_frame_with_folds_are_explored_and_reproduced(browser):
    rng, formula = np.random.default_rng(0), "=1+1"
    frame = pd.DataFrame({MARKUP: rng.normal(size=60), "site": rng.choice(["<b>", "<i>"], 60)})
    frame["y"] = 2 * frame[MARKUP] + rng.normal(size=60)
    line, knn = {"axes": {"degree": 1}}, KNeighborsRegressor()
    ds = biasvar.run(
        {
            "data": {"table": frame, "x": [MARKUP, "site"], "y": "y", "resample": "disjoint"},
            "test": {"folds": 3},
            "models": {
                MARKUP: line,
                formula: line,
                "knn": {"estimator": knn, "axes": {"n_neighbors": [2, 8]}},
            },
            "grid": {"sample_size": [10, 40], "replicates": 4},
            "keep": {"coefficients": True},
        }
    )
    with opened(browser, written(ds), PHONE) as page:
        assert "the table being a sample" in page.inner_text("#coverage")
        assert "site=<i>" in readout(page, "coefficient_paths")
        assert f"tied with {formula}(degree=1)" in page.inner_text("#cases")
        slide(page, "sample_size", 0)
        bars = csv_of(page, "models")
        assert f"'{formula}(degree=1)" in bars.candidate.tolist()
        stored = ds.expected_error.sel(sample_size=10)
        assert bars.expected_error.tolist() == sorted(stored.groupby("model").min().values)
        assert len(csv_of(page, "forecast")) == 6
        page.select_option("#model", label="knn")
        page.reload()
        own = ds.sel(candidate=ds.model == "knn")
        assert [text.removesuffix(" ⚠") for text in column(page, 4)] == rounded(
            own.sel(sample_size=10), "variance"
        )
        slide(page, "sample_size", 1)
        assert column(page, 4) == ["not split"] * 2
        assert page.locator("img").count() == 0

        Path("study.toml").write_text(page.inner_text("#study"), encoding="utf-8")
        script = page.inner_text("#script").replace("...", "frame", 1).replace("...", "knn", 1)
        exec(script, {"frame": frame, "knn": knn})
        assert page.inner_text("#commands") == "biasvar report results/study.zarr -o study.html"
    assert biasvar.load("results/study.zarr").digest == ds.digest


def test_a_classifiers_regions_are_those_of_a_refit(browser):
    changes = {
        "grid.replicates": 4,
        "test.size": 100,
        "grid.sample_size": [40],
        "model.axes.n_neighbors": [1, 9],
    }
    ds = biasvar.run(biasvar.Study(WORKFLOWS / "knn_classes.toml", overrides=changes))
    with opened(browser, written(ds) + "#n_neighbors=9&-sample=2") as page:
        assert "variance effect" in readout(page, "decomposition")
        regions, (x, y) = csv_of(page, "fits"), replayed(ds, replicate=2)
        refit = KNeighborsClassifier(9).fit(x, y).predict(regions[["x1", "x2"]].values)
        np.testing.assert_array_equal(regions.fit_3, refit)
        np.testing.assert_array_equal(csv_of(page, "fits", "Dots as CSV"), np.column_stack([x, y]))


def test_double_descent_is_told_with_its_caveat(browser):
    ds = biasvar.run(linear_study(30, degree=list(range(1, 31)), lam=0, sample_size=12, replicates=200))
    with opened(browser, written(ds)) as page:
        told = page.inner_text("#descent")
        assert re.search(r"peak of \S+ at degree 12\b", told)
        assert "12 parameters for 12 training points" in told
        assert "Do not trust its height" in told
        page.click("#descent a.view")
        page.wait_for_selector("#reading.caveat:has-text('as many parameters as training points')")


def test_a_flagged_cell_is_no_headline_without_its_caveat(browser):
    ds = biasvar.run(study(degree=9, lam=0, sample_size=10))
    with opened(browser, written(ds)) as page:
        for part in (".finding", "#cases .card", "#help", "#reading"):
            assert "do not trust these figures" in page.inner_text(part)
        assert page.locator("#tables tr.flagged").count() == 1


@pytest.mark.slow
def test_the_sine_report_is_small(cli):
    cli("run", WORKFLOWS / "sine.toml", "-o", "sine.zarr")
    assert cli("report", "sine.zarr", "-o", "sine.html").status == 0
    assert Path("sine.html").stat().st_size <= 2_500_000


@pytest.mark.slow
def test_a_million_cells_give_a_page_that_opens(browser):
    grid = {"degree": list(range(10)), "lam": np.geomspace(1e-8, 10, 1000).tolist(), "replicates": 4}
    ds = biasvar.run(study(grid=grid | {"sample_size": list(range(11, 111))}, test={"size": 20}))
    assert ds.expected_error.size == 10**6
    with opened(browser, written(ds)) as page:
        assert page.is_visible("#thinned")
        shown = csv_of(page, "heatmap").iloc[-1]
        cell = ds.sel({dim: shown[dim] for dim in ("degree", "lam", "sample_size")})
        assert shown.expected_error == cell.expected_error
        assert page.locator("#every-answer .card").count() == 100
    assert Path("report.html").stat().st_size < 10_000_000


def test_the_recipe_names_the_test_file_too():
    document = {"name": "s", "data": {"file": "a.csv"}, "test": {"file": "b.csv"}}
    assert (recipe.files(document), recipe.script(document)) == (["a.csv", "b.csv"], "")
