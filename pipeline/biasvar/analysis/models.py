"""One model's part of a result of several."""

import json

import xarray as xr

from biasvar.analysis.cells import prepared
from biasvar.errors import InputError
from biasvar.recorders.kinds import RECORDERS
from biasvar.recorders.theory import Theory
from biasvar.settings.section import suggest
from biasvar.store.digest import digest
from biasvar.study.layout import on_own_axes, with_model_labels
from biasvar.study.notices import notices_of
from biasvar.study.stored import settings_of, study_of


def model(ds: xr.Dataset, name: str) -> xr.Dataset:
    """Take one model out of a result of several.

    Parameters
    ----------
    ds : xarray.Dataset
        A result with the dimension `candidate`.
    name : str
        The model's name in the study.

    Returns
    -------
    xarray.Dataset
        That model on its own axes, with the numbers that it would give alone.

    Examples
    --------
    >>> models = {"line": {}, "curve": {"axes": {"degree": [2, 3]}}}
    >>> joint = biasvar.decompose(models, range(60), [row % 7 for row in range(60)])
    >>> biasvar.analysis.model(joint, "curve")["variance"].dims
    ('degree', 'sample_size')
    """
    ds = prepared(ds)
    contenders = {own.name: own for own in settings_of(ds).contenders if own.name}
    if not contenders or "candidate" not in ds.dims:
        raise InputError("This needs the result of a study with [models], and its candidate dimension.")
    if name not in contenders:
        raise InputError(f"This study has no model {name!r}. {suggest(name, contenders)}")
    contender, present = contenders[name], set(ds["candidate"].values.tolist())
    if lacking := [label for label in contender.candidates() if label not in present]:
        raise InputError(f"This selection lacks {lacking[0]}. Take the model first, and then select from it.")
    own = ds.sel(candidate=contender.candidates()).drop_vars(["candidate", "model"])
    study = study_of(ds)
    table = study.pop("models")[name]
    study |= {"name": f"{study['name']}: {name}", "model": table | {"axes": table.get("axes", {})}}
    unfit = [kind for kind in RECORDERS if kind.unfit_for(contender.model)]
    if any(variable in own and own[variable].isnull().all() for variable in Theory.variables):
        unfit.append(Theory)
    own = own.drop_vars(
        [key for kind in unfit for key in (*kind.variables, *kind.dimensions)], errors="ignore"
    )
    if "term_name" in own.coords:
        named = (own["term_name"] != "").any([dim for dim in own["term_name"].dims if dim != "term"])
        own = own.isel(term=named.values)
    own = on_own_axes(own, contender).assign_attrs(study=json.dumps(study, ensure_ascii=False))
    own = with_model_labels(own, settings_of(own))
    if "notices" in own.attrs:
        notices = [notice._asdict() for notice in notices_of(ds) if notice.model in (None, name)]
        own.attrs["notices"] = json.dumps(notices, ensure_ascii=False)
    return own.assign_attrs(digest=digest(own))


def each_model(ds: xr.Dataset) -> dict[str | None, xr.Dataset]:
    """By name, of those that a selection holds whole. A lone model has no name."""
    if "candidate" not in ds.dims:
        return {None: ds}
    present = set(ds["candidate"].values.tolist())
    whole = [own.name for own in settings_of(ds).contenders if own.name and present >= set(own.candidates())]
    return {name: model(ds, name) for name in whole}
