"""A result in plain words: what was studied, and what its standard errors cover."""

import json

import xarray as xr

from biasvar.analysis.cells import sampling_of
from biasvar.report import scores
from biasvar.report.names import listed
from biasvar.settings.wording import counted, in_words, shortened
from biasvar.study.stored import settings_of, table_of

_OF_RUNS = {
    "independent": "' training sets",
    "resampled": ", but not that of the data which their training sets share",
    "seeds": "' seeds, but not that of their one training set",
}


def setting(ds: xr.Dataset) -> dict[str, str]:
    """One line each for the data, each model, and the size of the study."""
    settings = settings_of(ds)
    data, tested = settings.data.describe(settings.test, table_of(ds), settings.vary)
    lines = {"Data": data}
    if "classes" in ds.attrs:
        labels = [shortened(str(label), 20) for label in json.loads(ds.attrs["classes"])]
        lines["Loss"] = f"{in_words(settings.loss)}, on {len(labels)} classes: {listed(labels, 6)}"
    if "score" in ds:
        lines["Scores"] = scores.setting(ds)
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
    cells = f"{counted(ds['variance'].size, 'cell')} × {int(ds['n_replicates'].max()):,}"
    if not settings.data.trains:
        return lines | {"Grid": f"{cells} runs; {tested}"}
    return lines | {"Grid": f"{cells} replicates; {tested}; seed {settings.seed}"}


def coverage(ds: xr.Dataset) -> str:
    """What the standard errors that people see cover."""
    sampling = sampling_of(ds)
    if "expected_error_se" not in ds:
        return "± is one standard error. It covers only the draw of training sets, given the test set."
    if sampling.runs:
        covered = f"the draw of the test rows, and of the runs{_OF_RUNS[sampling.runs]}"
    elif sampling.pool:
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
