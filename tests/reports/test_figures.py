import os
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from sklearn.neighbors import KNeighborsRegressor

import biasvar
from biasvar import analysis, plot
from biasvar.analysis.standing import contending, standings
from biasvar.report.figures import catalogue
from biasvar.report.names import with_error
from biasvar.report.style import LOOKS
from support import FEW, GRID, ROOT, SINE, study, table

KEEP = {"coefficients": True, "variance_sources": True, "integration_orders": [1, 2]}


@pytest.fixture(scope="module")
def ds():
    return biasvar.run(
        study(degree=list(range(13)), lam=[0, 1e-6, 1e-3, 1], sample_size=[10, 30], replicates=300, keep=KEEP)
    )


@pytest.fixture
def ax():
    yield pyplot.subplots()[1]
    pyplot.close("all")


def drawn(ax, label):
    return next(line for line in ax.lines if line.get_label() == label)


NEED_MORE_FITS = ("statistic", "variance_anova", "ensemble", "degrees_of_freedom")
NEED_A_TABLE = ("rows", "scores", "segments")


@pytest.mark.parametrize("name", NEED_A_TABLE)
def test_the_functions_for_a_table_draw_into_a_given_axes_with_labels(ax, name):
    ds = biasvar.decompose({"line": {}}, *table(100, 2), scoring="r2", sample_size=20, **FEW)
    assert getattr(biasvar.plot, name)(ds, ax=ax) is ax.figure
    assert all([ax.get_xlabel(), ax.get_ylabel(), ax.get_title(), ax.lines])


@pytest.mark.parametrize(
    "name", [name for name in plot.__all__ if name not in (*NEED_MORE_FITS, *NEED_A_TABLE, "boundaries")]
)
def test_every_function_draws_into_a_given_axes_with_labels(ds, ax, name):
    assert getattr(biasvar.plot, name)(ds, ax=ax) is ax.figure
    assert all([ax.get_xlabel(), ax.get_ylabel(), ax.get_title(), ax.lines])
    for line in ax.lines:
        known = [look.colour for look in LOOKS.values() if look.label == line.get_label().strip()]
        assert not known or line.get_color() == known[0]


def test_huge_heavy_and_unresolved_values_are_marked_and_do_not_flatten_the_rest(ds, ax):
    cell = ds.sel(lam=0, sample_size=10)
    biasvar.plot.decomposition(cell, ax=ax)
    np.testing.assert_array_equal(drawn(ax, "variance").get_ydata(), cell.variance)
    assert ax.get_ylim()[1] < 1e4 < 1e8 < cell.variance.max()
    assert (
        drawn(ax, "heavy tail: mean unreliable").get_xdata().tolist()
        == cell.degree[cell.heavy_tail].values.tolist()
    )
    unresolved = cell.degree[cell.bias2 < 1.96 * cell.bias2_se].values.tolist()
    assert drawn(ax, "bias² unresolved: upper bound").get_xdata().tolist() == unresolved != []
    assert drawn(ax, "above the scale")


def test_lam_zero_stays_on_a_log_axis(ds, ax):
    biasvar.plot.decomposition(ds.sel(degree=3), along="lam", ax=ax)
    assert ax.get_xlim()[0] <= 0 == ax.get_xticks()[0]
    zero, small, middle, large = ax.transData.transform([(lam, 1) for lam in ds.lam.values])[:, 0]
    assert small - zero > 20
    assert middle - small == pytest.approx(large - middle)


def test_the_fitted_curve_is_that_of_the_stored_replicate(ds, ax):
    cell = ds.sel(degree=3, lam=0, sample_size=10)
    biasvar.plot.fits(cell, ax=ax)
    expected = np.polyval(cell.replicate_coef.values[3::-1, 0], ds.x.values)
    np.testing.assert_allclose(drawn(ax, "fit").get_ydata(), expected, atol=1e-10)


def test_other_dimensions_become_panels(ds, ax):
    titles = [own.get_title().replace(" = ", "=") for own in biasvar.plot.train_test(ds.sel(lam=[0, 1])).axes]
    assert titles == ["m=10, λ=0", "m=10, λ=1", "m=30, λ=0", "m=30, λ=1"]


@pytest.mark.parametrize(("suffix", "magic"), [("png", b"\x89PNG"), ("svg", b"<?xml"), ("pdf", b"%PDF")])
def test_the_command_writes_named_figures_and_names_stay_text(cli, suffix, magic):
    biasvar.run(study(name=r"$\broken{$ <b>"), store="s.zarr")
    assert (
        cli("plot", "s.zarr", "decomposition", "-o", "out", "--format", suffix, "--sel", "lam=0.1").status
        == 0
    )
    assert os.listdir("out") == [f"decomposition_degree.{suffix}"]
    assert Path(f"out/decomposition_degree.{suffix}").read_bytes().startswith(magic)
    for wrong in (["weight_norm"], ["--sel", "lam=7"], ["--sel", "lambda=0"], ["--sel", "lam"]):
        assert cli("plot", "s.zarr", *wrong, "-o", "out").status == 2


AWKWARD = {
    "one cell": study(degree=0, lam=0, replicates=2, intercept="none", keep=KEEP),
    "all failed": study(
        solver={"kind": "gd", "step": 1e3, "epochs": 200}, degree=[1, 3], replicates=8, keep=KEEP
    ),
    "all zero": study(
        target="0",
        noise={"kind": "gaussian", "sd": 0},
        inputs=GRID,
        degree=[0, 11, 13],
        replicates=8,
        keep=KEEP,
    ),
}


@pytest.mark.parametrize("case", AWKWARD)
def test_awkward_results_still_give_a_summary_and_a_report(cli, case):
    biasvar.run(AWKWARD[case], store="s.zarr")
    for result in (cli("show", "s.zarr"), cli("report", "s.zarr", "-o", "r.html"), cli("verify", "s.zarr")):
        assert (result.status, result.err) == (0, "")


ODD = r"_$\no{$/.."
JOINT = SINE | {
    "models": {
        "poly": {"axes": {"degree": [1, 3], "penalty": ["ridge", "lasso"], "lam": 0.001}},
        "knn": {"estimator": KNeighborsRegressor(), "axes": {"n_neighbors": [1, 3]}},
        ODD: {"axes": {"degree": [0, 1]}},
    },
    "grid": {"sample_size": [20, 40], "replicates": 12},
    "keep": {"coefficients": True},
}


@pytest.fixture(scope="module")
def joint():
    return biasvar.run(JOINT)


@pytest.fixture(scope="module")
def frame():
    rng = np.random.default_rng(0)
    days = rng.integers(300, size=80)
    return pd.DataFrame(
        {
            ODD: pd.Timestamp("2020-01-01") + pd.to_timedelta(days, "D"),
            "patient": rng.integers(20, size=80),
            "y": days / 20 + rng.normal(size=80),
        }
    )


def bars(ax, label):
    return next(own for own in ax.containers if own.get_label() == label)


def legend_title(ax):
    return " ".join(ax.get_legend().get_title().get_text().split())


def test_models_stand_side_by_side_at_their_best_cells(joint, ax):
    cell = joint.sel(sample_size=40)
    plot.models(cell, ax=ax)
    best = [analysis.best(analysis.model(joint, name)).sel(sample_size=40) for name in JOINT["models"]]
    for name in ("noise", "bias2", "variance"):
        widths = [bar.get_width() for bar in bars(ax, LOOKS[name].label)]
        np.testing.assert_allclose(widths, [own[name] for own in best], atol=1e-15)
    ends = [bar.get_x() + bar.get_width() for bar in bars(ax, "variance")]
    np.testing.assert_allclose(ends, [own.expected_error for own in best])
    whiskers = [segment[:, 0] for segment in ax.collections[0].get_segments()]
    np.testing.assert_allclose(whiskers, [[own.expected_error_low, own.expected_error_high] for own in best])
    totals = [with_error(float(own.expected_error), float(own.expected_error_se)) for own in best]
    assert [text.get_text() for text in ax.texts] == totals
    assert list(drawn(ax, "lowest of the models").get_ydata()) == [0]
    assert "and of the test points" in legend_title(ax)
    assert [own.get_title()[-2:] for own in plot.models(joint).axes] == ["20", "40"]


def test_tied_models_have_no_winner_and_overlap_leaves_a_bar_unsplit(frame, ax):
    line = {"standardize": True, "axes": {"degree": 1}}
    ds = biasvar.run(
        {
            "data": {"table": frame, "x": [ODD], "y": "y", "resample": "disjoint"},
            "test": {"folds": 4},
            "models": {"a": line, "constant": {"axes": {"degree": 0}}, "A": line},
            "grid": {"sample_size": 60, "replicates": 4},
        }
    )
    plot.models(ds, ax=ax)
    widths = [bar.get_width() for bar in bars(ax, "not split: training sets overlap")]
    np.testing.assert_allclose(widths, ds.expected_error.squeeze())
    tied = np.flatnonzero(analysis.rank(ds).tied.squeeze()).tolist()
    assert list(drawn(ax, "tied for lowest of the models").get_ydata()) == tied == [0, 2]
    assert "lowest of the models" not in [line.get_label() for line in ax.lines]
    assert "the table being a sample" in legend_title(ax)


def test_a_learning_curve_is_the_lowest_error_of_its_model(joint, ax):
    plot.learning_curves(joint, ax=ax)
    for name in ("poly", "knn"):
        expected = analysis.best(analysis.model(joint, name)).expected_error
        np.testing.assert_array_equal(drawn(ax, f" {name}").get_ydata(), expected)
    assert len(ax.get_legend().get_texts()) >= 4
    ax.figure.canvas.draw()


@pytest.mark.parametrize("along", ["candidate", "penalty"])
def test_text_is_labelled_and_not_joined_by_lines(joint, ax, along):
    own = joint if along == "candidate" else analysis.model(joint, "poly").sel(degree=3, lam=0.001)
    own = own.sel(sample_size=40)
    plot.decomposition(own, along=along, ax=ax)
    line = drawn(ax, "expected error")
    np.testing.assert_array_equal(line.get_ydata(), own.expected_error)
    assert (line.get_linestyle(), ax.get_xlabel()) == ("None", along.replace("candidate", "model"))
    assert [tick.get_text().replace(r"\$", "$") for tick in ax.get_xticklabels()] == list(own[along].values)
    heights = [np.ptp(segment[:, 1]) for segment in ax.collections[0].get_segments()]
    np.testing.assert_allclose(heights, own.expected_error_high - own.expected_error_low)
    ax.figure.canvas.draw()


@pytest.mark.parametrize(
    "name", ["train_test", "double_descent", "coefficient_paths", "weight_norm", "heatmap"]
)
def test_figures_draw_along_candidates(joint, ax, name):
    getattr(plot, name)(joint, along="candidate", ax=ax)
    assert "model" in (ax.get_xlabel(), ax.get_ylabel())


def test_each_model_gets_a_safe_file_name_of_its_own():
    names = ["a/b", "a b", "A-B", "../..", "é" * 200]
    models = {name: {"axes": {"degree": [0, 1]}} for name in names}
    found = catalogue.applicable(
        biasvar.run(SINE | {"models": models, "grid": {"sample_size": 9, "replicates": 2}})
    )
    assert len({name.casefold() for name in found if "_degree" in name}) == len(names)
    assert all(Path(name).name == name and len(name.encode()) < 200 for name in found)


def test_fits_of_python_objects_need_the_study_and_other_models_do_not(joint, ax):
    cell = joint.sel(candidate="knn(n_neighbors=3)", sample_size=20)
    with pytest.raises(biasvar.InputError, match="study="):
        plot.fits(cell, ax=ax)
    plot.fits(cell, study=JOINT, ax=ax)
    data = biasvar.replay(joint, replicate=0, sample_size=20)
    expected = KNeighborsRegressor(3).fit(data.x.values[:, None], data.y).predict(joint.x.values[:, None])
    np.testing.assert_allclose(drawn(ax, "fit").get_ydata(), expected)
    titles = [own.get_title() for own in plot.fits(joint.sel(sample_size=20)).axes]
    assert [title[:4] for title in titles] == ["poly", r"_\$" + "\\"]


def test_fits_of_groups_dates_and_standardized_inputs_average_to_the_stored_curve(frame, ax):
    document = {
        "data": {"table": frame, "x": [ODD], "y": "y", "groups": "patient"},
        "models": {"line": {"standardize": True, "axes": {"degree": 1}}, "knn": KNeighborsRegressor(3)},
        "grid": {"sample_size": 6, "replicates": 4},
    }
    ds = biasvar.run(document)
    for candidate in ds.candidate.values:
        ax.clear()
        cell = ds.sel(candidate=candidate).squeeze()
        plot.spread(cell, study=document, ax=ax)
        single = [line.get_ydata() for line in ax.lines[:4]]
        np.testing.assert_allclose(np.mean(single, axis=0), cell.curve_mean, atol=1e-9)
    ax.figure.canvas.draw()


def test_the_data_are_held_at_their_first_value_and_never_chosen(ax):
    noise = {"kind": "student", "scale": 0.3, "df": 3}
    ds = biasvar.run(study(noise=noise, vary={"data.noise.df": [3, 30]}))
    assert ds.expected_error.min(["degree", "lam"]).idxmin("data_noise_df") == 30
    plot.decomposition(ds, along="lam", ax=ax)
    degree = int(analysis.best(ds.sel(data_noise_df=3)).degree.item())
    assert ax.get_title() == f"degree = {degree}, noise df = 3"


def test_the_marked_ties_are_those_of_the_summary(ds):
    small = ds.isel(degree=[1, 3, 4, 9], lam=[0, 2])
    found = contending(small).sel(sample_size=10).to_series()
    (standing,) = standings(small.sel(sample_size=[10]), 1)
    assert set(found[found].index) == {
        (cell["degree"], cell["lam"]) for cell in (standing.lowest, *standing.rivals)
    }


def test_a_clear_winner_is_named_even_if_too_few_replicates_are_kept_to_pair_them():
    ds = biasvar.run(study(inputs=GRID, keep={"replicates": 1}))
    marked = contending(ds).sel(lam=0).squeeze()
    assert ds.degree[marked.values].values.tolist() == [3]


def test_medians_say_that_they_cover_the_kept_replicates(ax):
    ds = biasvar.run(study(lam=0, keep={"replicates": 10}))
    plot.double_descent(ds, ax=ax)
    line = drawn(ax, "median risk of the first 10 replicates")
    np.testing.assert_allclose(line.get_ydata(), ds.replicate_risk.median("replicate").squeeze())


@pytest.fixture(scope="module")
def split():
    keep = {"variance_sources": "anova", "degrees_of_freedom": True}
    return biasvar.run(study(basis="relu", degree=[2, 4], lam=0.1, replicates=20, keep=keep)).squeeze()


@pytest.mark.parametrize("name", ["variance_sources", "variance_anova", "degrees_of_freedom"])
def test_sources_and_freedom_are_lines_along_an_axis_and_bars_for_one_cell(split, ax, name):
    expected = {
        "variance_sources": [split[f"variance{own}"] for own in ("", "_inputs", "_labels", "_seed")],
        "variance_anova": [split.variance, *split.variance_anova.transpose("source", ...)],
        "degrees_of_freedom": [split.degrees_of_freedom, split.n_params],
    }[name]
    getattr(plot, name)(split, ax=ax)
    np.testing.assert_array_equal([line.get_ydata() for line in ax.lines[: len(expected)]], expected)
    ax.clear()
    getattr(plot, name)(split.sel(degree=4), ax=ax)
    np.testing.assert_allclose([bar.get_height() for bar in ax.patches], np.array(expected)[:, 1], atol=1e-15)


def test_the_ensemble_keeps_a_share_of_the_seeds_variance(split, ax):
    cell = split.sel(degree=2)
    plot.ensemble(cell, members=[1, 4], ax=ax)
    error, seed = float(cell.expected_error), float(cell.variance_seed)
    np.testing.assert_allclose(drawn(ax, "expected error").get_ydata(), [error, error - 0.75 * seed])
    np.testing.assert_allclose(drawn(ax, "with infinitely many").get_ydata(), error - seed)


def test_a_released_store_shows_its_sem_and_says_what_that_covers(ax):
    zipfile.ZipFile(ROOT / "tests/stores/released.zip").extractall()
    old = biasvar.load("narrow.zarr").isel(lam=0, sample_size=-1)
    plot.models(old, ax=ax)
    best = analysis.best(old)
    assert ax.texts[0].get_text() == with_error(float(best.expected_error), float(best.expected_error_sem))
    assert "only the draw of training sets" in legend_title(ax)


def test_a_long_label_goes_to_the_legend():
    document = study(degree=list(range(10)), lam=0, sample_size=10, replicates=300, keep={"replicates": 100})
    figure = plot.decomposition(biasvar.run(document))
    figure.draw_without_rendering()
    ends = [text.get_text().replace("\n", " ") for text in figure.axes[0].texts]
    assert "variance" in ends
    assert not any("median" in text for text in ends)
    assert any("first 100 replicates" in text.get_text() for text in figure.legends[0].get_texts())
