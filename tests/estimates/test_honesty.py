"""Nothing is wrong, missing or lost without a word."""

import json
import platform
from pathlib import Path

import numpy as np
import pytest

import biasvar
from biasvar import analysis
from biasvar.analysis.verdict import verdicts
from biasvar.models import network
from biasvar.report import wording
from biasvar.report.names import with_error
from biasvar.runtime import provenance
from support import GRID, command, linear_study, study, write

NETWORK = study(
    target="sin(6*x)",
    basis="network",
    solver={"kind": "gd", "step": 1.5, "epochs": 400},
    degree=[1, 6],
    lam=0,
    sample_size=10,
    replicates=16,
)


@pytest.mark.parametrize(
    ("document", "variable", "reason"),
    [
        (
            study(target="1", distance="horizontal", degree=1, lam=0, keep={"variance_sources": True}),
            "variance_design",
            "fits to the noiseless labels failed",
        ),
        (
            linear_study(5, degree=5, lam=[1e-300, 1], sample_size=5),
            "theory_variance",
            "no closed form applies",
        ),
        (
            study(target="1/abs(x - 0.5)**0.25", inputs=GRID, sample_size=4),
            "curve_truth",
            "target is not finite",
        ),
    ],
)
def test_a_nan_without_a_failed_fit_gets_a_warning(cli, document, variable, reason):
    with pytest.warns(biasvar.BiasvarWarning, match=f"{variable} .*NaN.*{reason}"):
        ds = biasvar.run(document, store="s.zarr")
    assert (ds[variable].isnull().any(), ds.n_failed.any()) == (True, False)
    assert reason in " ".join(cli("show", "s.zarr").out.split())


@pytest.mark.skipif(platform.machine() != "x86_64", reason="It names two kernels of OpenBLAS.")
def test_a_network_verifies_under_another_blas_kernel_and_names_what_rounding_decides():
    command("run", write(NETWORK), "-o", "s.zarr", "--workers", 0, env={"OPENBLAS_CORETYPE": "Haswell"})
    for full in ([], ["--full", "--workers", 0]):
        status, out, _ = command(
            "verify", "s.zarr", "--json", *full, env={"OPENBLAS_CORETYPE": "Sandybridge"}
        )
        found = json.loads(out)
        assert (status, found["status"]) == (0, "equal to rounding"), out
        assert "6" in found["not_compared"][0]


@pytest.mark.parametrize("full", [False, True])
@pytest.mark.parametrize("elsewhere", [False, True])
def test_changed_code_still_fails_on_such_a_store(monkeypatch, elsewhere, full):
    biasvar.run(NETWORK | {"grid": NETWORK["grid"] | {"degree": 6}}, store="s.zarr")
    gradient, here = network.data_gradient, provenance.environment()
    monkeypatch.setattr(network, "data_gradient", lambda *arguments: gradient(*arguments) * 1.001)
    if elsewhere:
        monkeypatch.setattr(provenance, "environment", lambda: here | {"blas": "another"})
    assert biasvar.verify("s.zarr", full=full).status == "different"


def test_advice_chooses_among_the_models_settings_and_never_the_datas():
    vary = {"data.noise.sd": [0.1, 0.5], "model.solver.epochs": [1, 200]}
    ds = biasvar.run(
        study(basis="legendre", solver={"kind": "gd", "step": 0.5}, lam=0, sample_size=40, vary=vary)
    )
    for verdict, sd in zip(verdicts(ds), (0.1, 0.5), strict=True):
        condition, answer = wording.headline(verdict).split(", the mean squared error on new data is ")
        assert condition.endswith(f"noise sd {sd}")
        assert "for degree 3, solver epochs 200." in answer
    assert "data_noise_sd" in analysis.best(ds).dims
    assert (analysis.rank(ds).difference == 0).sum() == 2
    assert analysis.best(ds, over="data_noise_sd").data_noise_sd.max() == 0.1


def test_a_median_of_the_kept_replicates_says_so(cli):
    document = study(degree=[1, 7], lam=0, sample_size=10, replicates=400, keep={"replicates": 50})
    cli("run", write(document), "-o", "s.zarr")
    assert "median risk of the first 50 replicates" in cli("show", "s.zarr", "--all").out


def test_no_command_overwrites_an_input_or_a_file_of_another_kind(cli):
    assert cli("run", write(study(degree=1, lam=0, replicates=4)), "-o", "s.zarr").status == 0
    Path("figures").mkdir()
    for name in ("t.png", "notes.html", "figures/fits.png"):
        Path(name).write_text("x,y\n1,2\n2,3\n3,5\n")
    before = {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}
    for line in (
        "report s.zarr -o study.toml",
        "report s.zarr -o notes.html",
        "report s.zarr -o s.zarr/zarr.json",
        "plot s.zarr -o figures",
        "plot s.zarr fits -o study.toml",
        "fit t.png --y y --plot t.png",
        "fit t.png --y y --plot study.toml",
        "select t.png --y y --plot figures/fits.png",
        "run study.toml -o study.toml --overwrite",
        "decompose t.png --y y -o t.png --folds 3",
    ):
        assert cli(*line.split()).status == 2, line
    assert {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()} == before
    for _ in range(2):
        assert cli("fit", "t.png", "--y", "y", "--plot", "fit.svg").status == 0


@pytest.mark.parametrize(
    ("value", "error", "text"),
    [
        (3576.31, 412.0, "3580 ± 410"),
        (0.503268, 0.0071, "0.5033 ± 0.0071"),
        (0.503268, 0.0996, "0.50 ± 0.10"),
        (-0.00001, 0.02, "0.000 ± 0.020"),
        (3576.31, 1.7e-14, "3576.31 ± 0"),
        (1.23456e12, 3.2e9, "1.2346e+12 ± 3.2e+09"),
        (2.5, np.inf, "2.5 ± ∞"),
    ],
)
def test_a_value_is_rounded_to_its_error(value, error, text):
    assert with_error(value, error) == text
