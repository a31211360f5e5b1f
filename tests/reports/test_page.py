"""The page's first screen, what its charts say of themselves, and what it gives away."""

import base64
import re
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from bs4 import BeautifulSoup
from PIL import Image
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import biasvar
from biasvar import analysis
from biasvar.report import topics
from biasvar.report.figures import catalogue
from biasvar.report.names import with_error
from biasvar.report.page import render
from biasvar.report.style import DISTINCT, LOOKS
from browsing import DESKTOP, PHONE, csv_of, drawn, firefox, opened, slide, written
from support import FEW, GRID, linear_study, page_text, study, table, wait_for, warned, words, write

LONG = "a straight line in every input, with a name that is far longer than eighteen characters"
widths = pytest.mark.parametrize("width", [DESKTOP, pytest.param(PHONE, marks=pytest.mark.slow)])


@pytest.fixture(scope="module")
def houses(tmp_path_factory):
    x, y = table(400, 2)
    frame, price = pd.DataFrame(x, columns=["area", "age"]), pd.Series(y + 4 * (x[:, 1] > 1), name="price")
    models = {LONG: {}, "tree": {"estimator": DecisionTreeRegressor(), "axes": {"max_depth": [2, 9]}}}
    ds = biasvar.decompose(models, frame, price, noise=False, folds=3, replicates=4)
    return ds, written(ds, tmp_path_factory.mktemp("houses") / "page.html")


@pytest.fixture(scope="module")
def sine(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sine")
    document = study(
        degree=list(range(12)), inputs=GRID, sample_size=[8, 11], vary={"data.noise.sd": [0.3, 0.5]}
    )
    file = Path(write(document, folder / "my sine.toml"))
    file.write_text("# Polynomials <b>on</b>\n# a sine.\n" + file.read_text())
    ds = biasvar.run(file)
    return ds, written(ds, folder / "page.html")


def on_first_screen(page, selector):
    box = page.locator(selector).first.bounding_box()
    return box["y"] + box["height"] <= page.viewport_size["height"]


def labels(page, chart):
    script = "name => [...(fixedCharts.get(name) ?? charts.get(name)).canvas.sources.labels.data.text]"
    return [words(text) for text in page.evaluate(script, chart)]


def colours_in(path):
    return {"#{:02X}{:02X}{:02X}".format(*colour) for _, colour in Image.open(path).getcolors(10**6)}


@widths
def test_a_tables_first_screen_has_its_subject_answer_constant_and_next_step(houses, browser, width):
    ds, url = houses
    last = ds.isel(sample_size=-1)
    with opened(browser, url, width) as page:
        assert page.inner_text("h1") == "Predicting price"
        assert "predict price from area and age, in a table of 400 rows" in page.inner_text("#subject")
        key = page.inner_text("#key")
        assert f"Root mean squared error {last.expected_error.min().item() ** 0.5:.3g}" in key
        theirs = re.search(r"Better than a constant guess, which gets (\S+)", key)[1]
        assert float(theirs) == pytest.approx(ds.table_y.std().item(), rel=0.02)
        best = last.sel(candidate=last.expected_error.idxmin())
        ends = np.array(re.search(r"very likely (\S+) to (\S+)\)", key).groups(), float)
        wanted = re.search(r"95% interval of the .* is (\S+) to (\S+)\.", page.inner_text("#precision"))
        np.testing.assert_allclose(ends**2, np.array(wanted.groups(), float), rtol=0.015)
        if width == PHONE:
            error = with_error(best.expected_error.item(), best.expected_error_se.item())
            assert f"for “{best.candidate.item()}”, the best of those tried, with 266 training rows" in key
            assert f"Before the root, its mean squared error is {error}" in key
        needed = ["#key", "#next li", "#chart-standings .plot", *["#made-of .shares"] * (width == DESKTOP)]
        assert all(on_first_screen(page, own) for own in needed)

        bars = csv_of(page, "standings").set_index("name").iloc[:, 0]
        np.testing.assert_array_equal(bars[:-1], np.sort(last.expected_error))
        assert bars["a constant, the mean"] == pytest.approx(ds.table_y.var().item(), rel=0.03)
        line = last.sel(candidate=LONG)
        shown = f"{LONG}: {with_error(line.expected_error.item(), line.expected_error_se.item())}"
        assert any(text.endswith(shown) for text in labels(page, "standings"))
        marked = [text[2:].rpartition(":")[0] for text in labels(page, "standings") if text[0] in "★☆"]
        assert set(marked) == set(last.candidate[analysis.rank(last).tied].values)

        curves, own = csv_of(page, "forecast").query("model == @LONG"), ds.sel(candidate=LONG)
        ahead = analysis.extrapolate(own, sample_size=last.sample_size.item() * np.array([2, 4]))
        np.testing.assert_allclose(curves.expected_error, [*own.expected_error, *ahead.expected_error])
        np.testing.assert_allclose(curves.high[-2:], ahead.high)
        assert LONG in labels(page, "forecast")
        assert f"sample size {last.sample_size.item()}" in page.inner_text("#reading")


def test_a_classifier_is_told_in_wrong_answers_and_by_class(browser):
    x, score = table(300, 2)
    y = pd.Series(np.where(score > 1, "ill", "well"), name="state")
    models = {"logistic": LogisticRegression(), "stump": DecisionTreeClassifier(max_depth=1)}
    ds = biasvar.decompose(models, x, y, sample_size=[70, 140], **FEW)
    best = ds.sel(sample_size=140).pipe(lambda last: last.sel(candidate=last.expected_error.idxmin()))
    with opened(browser, written(ds, title="Who is <ill>?")) as page:
        assert page.inner_text("h1") == "Who is <ill>?"
        assert f"Wrong {100 * best.error_rate.item():.0f} times in 100" in page.inner_text("#key")
        low, high = map(float, re.findall(r"([\d.]+)%", page.inner_text("#range")))
        assert low < 100 * best.error_rate.item() < high
        assert f"Brier score is {with_error(best.expected_error.item(), best.expected_error_se.item())}" in (
            page.text_content("#gloss")
        )
        assert on_first_screen(page, "#chart-classes .plot")
        rates = csv_of(page, "classes")
        assert rates.name[0] == f"ill ({(y == 'ill').sum()} rows)"
        np.testing.assert_allclose(rates.iloc[:, 1], 100 * best.class_error_rate)


def test_no_model_is_honoured_that_does_not_beat_a_constant(browser):
    x, y = table(200, 2)
    ds = biasvar.decompose(DecisionTreeRegressor(), x[:, 1:], y, axes={"max_depth": [5, 9]}, **FEW)
    with opened(browser, written(ds)) as page:
        assert re.search("(Worse|No better|Not clearly better) than a constant", page.inner_text("#key"))
        assert page.inner_text("#next li").startswith("Do not rely on this model")
        assert not re.search("[★☆]|Best", " ".join(labels(page, "standings")) + page.inner_text("#answer"))
        assert "Best" not in page.inner_text("#cases")


def test_a_simulation_opens_with_its_fits_and_parts_that_add_up(sine, browser):
    ds, url = sine
    case = ds.sel(sample_size=11, data_noise_sd=0.5)
    best = case.isel(case.expected_error.argmin(...))
    with opened(browser, url) as page:
        assert "true function is sin(2*pi*x)" in page.inner_text("#subject")
        assert "Polynomials <b>on</b> a sine." in page.inner_text("#description")
        assert all(on_first_screen(page, f"#chart-first-{own} .plot") for own in ("fits", "parts"))
        setting = f"degree {best.degree.item()}, λ {best.lam.item():g}, sample size 11, noise sd 0.5"
        assert setting in page.inner_text("#chart-first-fits .setting")
        assert setting in page.inner_text("#reading")
        for part in ("#answer", "#explore", "#cases", "#tables"):
            assert not re.search(r"data[._]noise|sample_size", page.inner_text(part))

        areas, own = drawn(page, "stacked", "areas"), case.sel(lam=best.lam.item())
        tops = np.array(areas["ys"])[:, :12]
        np.testing.assert_allclose(tops, np.cumsum([own.noise, own.bias2, own.variance], axis=0))
        np.testing.assert_allclose(tops[-1], own.expected_error)
        assert {"expected error", "bias²", "variance", "noise", "parameters = points"} <= set(
            labels(page, "decomposition")
        )
        assert drawn(page, "decomposition", "labels")["x"][0] == 10

        caption = page.locator("#chart-decomposition figcaption")
        assert "★ has the lowest expected error among all settings" in caption.inner_text()
        for place, lam in enumerate(ds.lam):
            slide(page, "lam", place)
            assert ("never negative" in caption.inner_text()) == (case.bias2.sel(lam=lam) < 0).any()
        page.select_option("#along", label="sample size m")
        assert "star" not in drawn(page, "decomposition", "marks")["marker"]


def first_screen_of(ds):
    return words(BeautifulSoup(render(ds).html, "html.parser").find(id="answer").get_text())


def test_a_study_that_cannot_tell_what_would_help_says_what_would_tell():
    def run(sizes):
        return biasvar.run(linear_study(60, degree=[5, 19, 20, 21, 60], sample_size=sizes, replicates=100))

    narrow = first_screen_of(run(20))
    assert re.search("Run a wider study.* half this sample size.* cannot tell whether more data", narrow)
    assert "half this sample size" not in first_screen_of(run([10, 20]))


@pytest.mark.parametrize("degrees", [[10], [2, 10]])
def test_a_warning_on_the_first_screen_says_whether_it_spares_the_answer(degrees):
    ds = biasvar.run(linear_study(20, degree=degrees, lam=0, sample_size=10, replicates=200))
    text, is_wild = first_screen_of(ds), ds.heavy_tail.isel(ds.expected_error.argmin(...)).item()
    assert is_wild == (degrees == [10])
    assert "A few wild fits dominate" in text
    assert ("That does not include the result above" in text) == ("very likely" in text) == (not is_wild)


def test_little_is_left_to_gain_only_near_the_noise():
    for size, is_near in ((8, False), (400, True)):
        ds = biasvar.run(study(degree=[5], lam=0, inputs=GRID, sample_size=[size], replicates=200))
        assert (ds.noise / ds.expected_error > 0.9).item() == is_near
        assert ("Little is left to gain" in first_screen_of(ds)) == is_near


def test_an_asymptotic_formula_and_a_median_are_explained_where_they_appear(browser):
    ds = biasvar.run(linear_study(20, degree=[2, 9, 10, 11, 20], lam=[0, 1], sample_size=10, replicates=100))
    with opened(browser, written(ds) + "#lam=0") as page:
        caption = page.locator("#chart-decomposition figcaption")
        assert "The dotted median" in caption.inner_text()
        slide(page, "lam", 1)
        assert "holds in the limit" in caption.inner_text()


def test_a_chart_is_enlarged_saved_pinned_and_its_curves_hidden(sine, browser):
    with opened(browser, sine[1] + "#degree=3&lam=0&sample_size=8&data_noise_sd=0.3") as page:
        chart = page.locator("#chart-decomposition")
        chart.get_by_role("button", name=re.compile("^variance")).click()
        assert LOOKS["variance"].colour not in drawn(page, "decomposition", "lines")["line_color"]
        assert "variance" not in labels(page, "decomposition")
        chart.locator(".plot").press("3")
        assert LOOKS["variance"].colour in drawn(page, "decomposition", "lines")["line_color"]

        chart.locator(".plot").press("e")
        box = chart.locator(".plot").bounding_box()
        assert box["width"] > 0.9 * DESKTOP
        assert box["height"] > 400
        page.locator("#axis-lam").click(trial=True)
        page.wait_for_function("() => charts.get('decomposition').canvas.view")
        with page.expect_download() as download:
            chart.locator(".plot").press("i")
        name = "my-sine-decomposition-at-λ-0-sample-size-8-noise-sd-0.3.png"
        assert download.value.suggested_filename == name
        assert {LOOKS["bias2"].colour, LOOKS["variance"].colour} <= colours_in(download.value.path())
        page.keyboard.press("Escape")
        assert chart.locator(".plot").bounding_box()["width"] < 0.5 * DESKTOP

        before = drawn(page, "fits", "lines")
        page.locator("#chart-fits .plot").press("p")
        slide(page, "degree", 7)
        assert drawn(page, "pinned", "lines") == before != drawn(page, "fits", "lines")
        fits, pinned = (page.locator(f"#chart-{own}").bounding_box() for own in ("fits", "pinned"))
        assert fits["y"] == pinned["y"]
        page.get_by_role("button", name="Unpin").click()
        assert page.locator("#chart-pinned").count() == 0


@widths
def test_each_chart_is_one_tab_stop_and_nothing_jumps_or_hides(sine, browser, width):
    places = "[...document.querySelectorAll('.plot')].map(own => own.getBoundingClientRect().top + scrollY)"
    focus = """() => {
        const [own, bar] = [document.activeElement, byId('controls').getBoundingClientRect()];
        return [own.closest('figure')?.id, own.getBoundingClientRect().top >= bar.bottom];
    }"""
    with opened(browser, sine[1], width) as page:
        first = page.evaluate(places)
        for dim, count in {"degree": 12, "lam": 2, "sample_size": 2}.items():
            for position in range(count):
                slide(page, dim, position)
                assert page.evaluate(places) == pytest.approx(first, abs=1)
        page.locator("#explore .scroll").focus()
        stops = []
        for _ in range(page.locator("#explore figure").count() + 1):
            page.keyboard.press("Shift+Tab")
            stops.append(page.evaluate(focus))
        ids = page.locator("#explore figure").evaluate_all("all => all.map(own => own.id)")
        assert [stop[0] for stop in stops] == [*ids[::-1], None]
        assert all(is_clear for _, is_clear in stops[:-1])


def test_every_link_leads_to_a_setting_that_has_its_fits(browser, monkeypatch):
    monkeypatch.setattr("biasvar.report.page.fits.MOST_CELLS", 30)
    ds = biasvar.run(study(degree=list(range(10)), lam=[0, 1e-3, 0.1], sample_size=list(range(12, 100, 8))))
    with opened(browser, written(ds)) as page:
        links = set(page.locator("a.view").evaluate_all("all => all.map(own => own.hash.slice(1))"))
        caption = "end => fitsPicture(viewOf(new URLSearchParams(end))).caption"
        assert len(links) >= 6
        assert not any("nearest" in page.evaluate(caption, link) for link in links)
        assert any("nearest" in page.evaluate(caption, f"degree={degree}") for degree in range(10))


def test_one_list_gives_the_charts_of_the_page_and_the_figures(monkeypatch, browser):
    added = topics.Topic("extra", "Noise alone", curves=lambda ds: topics.named(ds, "noise"))
    monkeypatch.setattr(topics, "_LIST", [*topics._LIST, added])
    monkeypatch.setitem(topics.TOPICS, "extra", added)
    ds = biasvar.run(study(keep={"variance_sources": True, "coefficients": True}))
    figures = {own.chart.title for own in catalogue.applicable(ds).values()}
    with opened(browser, written(ds)) as page:
        titles = set(page.locator("figure h3").all_inner_texts())
    assert {"Noise alone", "Sources of variance"} <= titles <= figures


def test_the_parts_and_the_models_share_no_colour():
    apart = ["expected_error", "bias2", "bias2_plus_noise", "variance", "noise", "train_error", "constant"]
    apart += ["truth", "fit", "chosen_fit", "mean_fit", "variance_inputs", "variance_labels", "variance_seed"]
    colours = [*(LOOKS[name].colour for name in apart), *DISTINCT]
    assert len(set(colours)) == len(colours)


def test_the_command_says_when_rows_go_into_the_page_and_leaves_them_out_if_asked(cli, tmp_path):
    x, y = table(200, 1)
    y[17] += 60
    (folder := tmp_path / "Zoë's secret").mkdir()
    pd.DataFrame({"x": x[:, 0], "y": y}).to_csv(folder / "rows.csv", index=False)
    data = {"file": str(folder / "rows.csv"), "y": "y"}
    grid = {"degree": 1, "sample_size": 150, "replicates": 4}
    ds = biasvar.run({"data": data, "test": {"folds": 5}, "grid": grid, "keep": {"rows": True}}, store="s")

    def holds_labels(html):
        arrays = (base64.b64decode(own) for own in re.findall(r'"base64": "([^"]*)"', html))
        return any(label.tobytes() in array for array in arrays for label in ds.table_y.values)

    said = words(cli("report", "s", "-o", "with.html").err)
    assert "holds rows of your table" in said
    assert "--no-rows" in said
    assert cli("report", "s", "-o", "without.html", "--no-rows").err == ""
    whole, bare = (Path(f"{name}.html").read_text(encoding="utf-8") for name in ("with", "without"))
    assert (holds_labels(whole), "in row 19 of the file" in whole) == (True, True)
    assert (holds_labels(bare), "in row 19" in bare, "in 1 row" in bare) == (False, False, True)
    assert ("s secret" in whole, str(tmp_path) in whole) == (False, False)
    assert "needs the table rows.csv" in page_text(cli, "s")


class Chatty(LinearRegression):
    def fit(self, x, y):
        warnings.warn(f"It stopped at {y[0]:.2f} secret", ConvergenceWarning, 2)
        return super().fit(x, y)


def test_without_rows_no_warning_quotes_a_cell(cli):
    x, y = table(60, 2)
    frame = pd.DataFrame({"a": x[:, 0], "b": [*x[1:, 1], "Zoë's secret"], "y": y})
    frame.to_csv("rows.csv", index=False)
    with warned():
        document = {"data": {"file": "rows.csv", "y": "y"}, "model": {"estimator": Chatty()}}
        biasvar.run(document | {"grid": {"sample_size": 10, "replicates": 4}}, store="s")
    for options, count in (([], 2), (["--no-rows"], 0)):
        assert cli("report", "s", "-o", "page.html", *options).status == 0
        page = BeautifulSoup(Path("page.html").read_text(encoding="utf-8"), "html.parser")
        texts = [own.text for own in page.select(".warning")]
        assert (sum("secret" in text for text in texts), "secret" in str(page)) == (count, bool(count))
        assert "b is not used as an input" in words(" ".join(texts))


def test_the_label_of_a_line_that_ends_early_covers_no_other_line(browser):
    """Little variance puts the end of bias² + noise right on the expected error, which goes on."""
    with opened(browser, written(biasvar.decompose(LinearRegression(), *table(600, 1), **FEW))) as page:
        page.select_option("#scale", "linear")
        texts, lines = drawn(page, "decomposition", "labels"), drawn(page, "decomposition", "lines")
        label = list(map(words, texts["text"])).index("bias² + noise")
        assert texts["x"][label] < max(lines["xs"][0])
        assert min(lines["ys"][0][-2:]) - texts["y"][label] > 0.03 * max(lines["ys"][0])


def test_given_predictions_of_unknown_size_say_so(cli):
    y = table(50, 1)[1]
    runs = {"a": y + table(4, 50)[0], "b": table(4, 50, 1)[0]}
    biasvar.from_predictions(runs, y, runs="seeds", store="s")
    assert re.search(r"sample size model bias² .*? unknown a ", page_text(cli, "s"))


def test_the_recipe_is_copied_whole_without_paths_and_names_its_packages(browser, tmp_path):
    model = make_pipeline(LinearRegression(), memory=str(tmp_path / "cache"))
    url = written(biasvar.decompose(model, *table(60, 2), sample_size=10, **FEW))
    assert (tmp_path.name[-12:] in Path("report.html").read_text(encoding="utf-8")) is False
    with opened(browser, url, permissions=["clipboard-read", "clipboard-write"]) as page:
        page.locator(".copy").first.click()
        page.wait_for_selector(".copy:has-text('Copied')")
        copied = page.evaluate("navigator.clipboard.readText()")
        assert copied == page.text_content("#study")
        assert "Pipeline(memory='cache', steps=[('linearregression', LinearRegression())])" in copied
        assert re.search(r"biasvar \S+, scikit-learn \S+", page.inner_text("#needs"))


@pytest.mark.slow
def test_a_table_of_50_000_rows_gives_a_small_page():
    written(biasvar.decompose({"curve": {"axes": {"degree": list(range(1, 9))}}}, *table(50_000, 1)))
    print(size := Path("report.html").stat().st_size)
    assert size <= 4_000_000


@pytest.mark.slow
def test_the_page_works_in_firefox(sine, houses):
    from selenium.webdriver import Keys

    def text(selector):
        return driver.find_element("css selector", selector).text

    def saved(pattern):
        wait_for(lambda: any(own.stat().st_size for own in Path().glob(pattern)))
        wait_for(lambda: not list(Path().glob("*.part")))
        return next(Path().glob(pattern))

    with firefox() as driver:
        for ds, url in (houses, sine):
            driver.get(url)
            wait_for(lambda: not driver.find_elements("css selector", ".plot:not(:has(> div > *))"))
            last = ds.isel({dim: -1 for dim in ("sample_size", "data_noise_sd") if dim in ds.dims})
            best = last.isel(last.expected_error.argmin(...))
            figure = with_error(best.expected_error.item(), best.expected_error_se.item())
            assert figure in text(".finding")
            assert figure in text("#reading")
            assert driver.execute_script("return document.documentElement.scrollWidth <= innerWidth")
        driver.find_element("id", "axis-lam").send_keys(Keys.END)
        plot = driver.find_element("css selector", "#chart-decomposition .plot")
        plot.send_keys(Keys.HOME, "c", "i")
        assert text("#chart-decomposition .readout b") == "degree 0"
        np.testing.assert_allclose(pd.read_csv(saved("*.csv")).variance, last.variance.sel(lam=0.1))
        assert LOOKS["variance"].colour in colours_in(saved("*.png"))
        plot.send_keys(Keys.TAB)
        assert driver.execute_script("return document.activeElement.closest('figure').id") == "chart-stacked"
