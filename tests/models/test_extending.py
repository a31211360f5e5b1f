"""The architecture page's four examples, carried out on a copy of the package."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import xarray as xr
from sklearn.metrics import mean_tweedie_deviance

import oracle
from support import ROOT, command, on_axes, study, words, write


def follow_the_guide(package):
    guide = (ROOT / "docs" / "architecture.md").read_text(encoding="utf-8")
    steps = re.findall(
        r"Write `(\S+)`:\n\n```python\n(.*?)```\n\nThen add `(.*?)` to `(\w+)` in `(\S+)`", guide, re.DOTALL
    )
    assert len(steps) == 4
    for file, code, row, table, home in steps:
        (package / file).write_text(code, encoding="utf-8")
        *folders, module = ["biasvar", *Path(file).with_suffix("").parts]
        text = (package / home).read_text(encoding="utf-8")
        with_row = rf"from {'.'.join(folders)} import {module}\n\1    {row}\n"
        (package / home).write_text(
            re.sub(rf"^({table}:.*\n)", with_row, text, flags=re.MULTILINE), encoding="utf-8"
        )


@pytest.fixture
def env():
    shutil.copytree(ROOT / "pipeline", "pipeline", ignore=shutil.ignore_patterns("__pycache__"))
    shutil.copy(ROOT / "dask_config.yaml", ".")
    follow_the_guide(Path("pipeline/biasvar"))
    return {"PYTHONPATH": "pipeline"}


def test_a_loss_takes_one_file_and_one_row_and_gets_its_words_figures_and_refusals(env):
    noise = {"kind": "uniform", "half_width": 0.5}
    document = on_axes({"axes": {"degree": [0, 1]}}, loss="inverse_gaussian", target="2 + x", noise=noise)
    status, out, err = command("run", write(document), "-o", "s.zarr", "--workers", 0, env=env)
    assert (status, "the inverse Gaussian deviance on new data is" in words(out)) == (0, True), err
    ds, source = xr.open_zarr("s.zarr").squeeze().load(), oracle.source_of(study(target="2 + x", noise=noise))
    means, labels = source.sample(12, range(6)).y.mean(axis=1), source.holdout.labels
    true = [mean_tweedie_deviance(labels, np.full(len(labels), mean), power=3) for mean in means]
    np.testing.assert_allclose(ds.replicate_test_error[0], true)
    np.testing.assert_allclose(ds.bias2 + ds.variance + ds.noise, ds.expected_error)
    assert command("plot", "s.zarr", "decomposition_degree", "--format", "svg", "-o", ".", env=env)[0] == 0
    assert "inverse Gaussian deviance" in Path("decomposition_degree.svg").read_text(encoding="utf-8")
    refused = command("run", "study.toml", "--set", "keep.coefficients=true", env=env)
    assert (refused[0], 'only for loss = "squared"' in words(refused[2])) == (2, True)


def test_a_basis_a_learner_and_a_statistic_take_one_file_and_one_row_each(env):
    models = {
        "waves": {"basis": {"kind": "fourier", "frequency": 2 * np.pi}, "axes": {"degree": [1, 3]}},
        "local": {"axes": {"bandwidth": [0.03, 0.1]}},
    }
    document = on_axes(None, keep={"worst_error": True, "coefficients": True}) | {"models": models}
    status, _, err = command("run", write(document), "-o", "s.zarr", "--workers", 0, env=env)
    out = command("show", "s.zarr", "--all", env=env)[1]
    assert (status, "local mean, bandwidth varied" in out, "basis fourier" in out) == (0, True, True), err
    ds, source = xr.open_zarr("s.zarr").squeeze().load(), oracle.source_of(study())
    np.testing.assert_array_equal(ds.n_params, [3, 7, np.nan, np.nan])
    assert ds.worst_error.long_name == "largest absolute error of a fit"
    sample, test = source.sample(12, range(6)), source.holdout
    weights = np.exp(-((test.x - sample.x.mT) ** 2) / (2 * 0.1**2))
    local = np.matvec(weights, sample.y) / weights.sum(axis=-1) - test.truth
    np.testing.assert_allclose(
        ds.worst_error.sel(candidate="local(bandwidth=0.1)"), abs(local).max(axis=1).mean()
    )

    def waves(x):
        return np.c_[np.ones(len(x)), np.sin(2 * np.pi * x), np.cos(2 * np.pi * x)]

    coef = np.linalg.lstsq(waves(sample.x[0]), sample.y[0])[0]
    np.testing.assert_allclose(ds.replicate_risk[0, 0], np.mean((waves(test.x) @ coef - test.truth) ** 2))
    script = (
        "import json; from biasvar.study.study import plan_of; "
        "plans = [plan_of(name) for name in ('study.toml', 'sines.toml')]; "
        "print(json.dumps([plans[0].settings.contenders[0].axes[0].label, "
        "*(p.units[0].seconds for p in plans)]))"
    )
    sines = {"waves": {"basis": {"kind": "sine", "frequency": 1}, "axes": {"degree": [2, 6]}}}
    write(document | {"models": sines}, "sines.toml")
    label, cost, of_as_many_sines = json.loads(
        subprocess.check_output([sys.executable, "-c", script], env=env)
    )
    assert (label, cost) == ("harmonics", of_as_many_sines)
