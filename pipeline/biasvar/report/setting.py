"""A result in plain words: what was studied, and what its standard errors cover."""

import json

import numpy as np
import xarray as xr

from biasvar.analysis.cells import sampling_of
from biasvar.data.laws import SimulatedData, SimulatedTest
from biasvar.data.table_settings import TableData, TableTest
from biasvar.report.names import listed
from biasvar.settings.wording import counted, in_words, shortened
from biasvar.study.stored import settings_of

MOST_NAMES = 8
RESAMPLING = {
    "subsample": "training sets are subsamples",
    "bootstrap": "training sets are bootstrap samples",
    "disjoint": "training sets come in disjoint pairs",
}


def setting(ds: xr.Dataset) -> dict[str, str]:
    """One line each for the data, each model, and the size of the study."""
    settings = settings_of(ds)
    data, test, lines = settings.data, settings.test, {}
    if isinstance(data, SimulatedData) and isinstance(test, SimulatedTest):
        target, inputs, noise = (
            in_words(getattr(data, key), settings.vary, f"data.{key}")
            for key in ("target", "inputs", "noise")
        )
        lines["Data"], tested = f"{target}; inputs {inputs}; noise {noise}", f"{test.size:,} test points"
    elif isinstance(data, TableData) and isinstance(test, TableTest):
        lines["Data"], tested = _table(ds, data), _test_rows(ds, data, test)
    if "classes" in ds.attrs:
        labels = [shortened(str(label), 20) for label in json.loads(ds.attrs["classes"])]
        lines["Loss"] = f"{in_words(settings.loss)}, on {len(labels)} classes: {listed(labels, 6)}"
    varied = [key.removeprefix("model.") for key in settings.vary]
    for contender in settings.contenders:
        topic = "Model" if contender.name is None else f"Model {contender.name}"
        own = ds["n_failed"].where(ds["model"] == contender.name, drop=True) if "candidate" in ds.dims else ds
        constant = (
            contender.model.constant
            and "n_params" in own.coords
            and own["n_params"].size
            and (own["n_params"] == 1).all()
        )
        lines[topic] = "a constant" if constant else contender.describe(varied)
    cells = f"{counted(ds['variance'].size, 'cell')} × {int(ds['n_replicates'].max()):,} replicates"
    return lines | {"Grid": f"{cells}; {tested}; seed {settings.seed}"}


def _table(ds: xr.Dataset, data: TableData) -> str:
    facts = [f"{ds.sizes['row']:,} rows", _inputs(ds)]
    if "table_groups" in ds:
        facts.append(f"{len(np.unique(ds['table_groups'])):,} groups")
    if dropped := json.loads(ds.attrs.get("table", "{}")).get("dropped"):
        facts.append(f"{dropped:,} more rows dropped")
    return f"{data.y} in {data.file or 'your table'} ({'; '.join(facts)}), {RESAMPLING[data.resample]}"


def _inputs(ds: xr.Dataset) -> str:
    names = [shortened(str(name), 30) for name in np.ravel(ds["input"])]
    if not json.loads(ds.attrs.get("table", "{}")).get("named", True):
        return counted(len(names), "input")
    return f"{counted(len(names), 'input')}: {', '.join(names[:MOST_NAMES])}" + ", …" * (
        len(names) > MOST_NAMES
    )


def _test_rows(ds: xr.Dataset, data: TableData, test: TableTest) -> str:
    if "table_is_test" in ds:
        return f"{int(ds['table_is_test'].sum()):,} test rows of your own"
    if test.folds:
        return f"{test.folds} folds" + " in order of time" * ("table_order" in ds)
    what = "last" if "table_order" in ds else "groups" if "table_groups" in ds else "rows"
    return (
        f"the last {test.fraction:.0%} of the rows held out"
        if what == "last"
        else f"{test.fraction:.0%} of the {what} held out"
    )


def coverage(ds: xr.Dataset) -> str:
    """What the standard errors that people see cover."""
    sampling = sampling_of(ds)
    if "expected_error_se" not in ds:
        return "± is one standard error. It covers only the draw of training sets, given the test set."
    if sampling.pool:
        covered = "the draw of training sets, the test rows, and the table being a sample"
    else:
        covered = "the draw of training sets" + (
            " and of the test points" if sampling.test_points else ", on the test grid"
        )
    text = f"± is one standard error. It covers {covered}."
    if "table_order" in ds:
        text += (
            " It takes stretches of time as independent, so it is too small where errors persist or drift."
        )
    if "undecided" in ds and "bias2_se" in ds and (ds["bias2"] <= ds["bias2_se"]).any():
        text += " For a systematic effect near 0 it can be about three times too wide."
    return text
