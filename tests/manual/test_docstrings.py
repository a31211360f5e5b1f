"""Every public function says what it takes and gives, and its example runs."""

import doctest
import inspect
import re
import shutil

import matplotlib.pyplot as plt
import pytest

import biasvar
from support import study

PUBLIC = {
    f"{module.__name__}.{name}": getattr(module, name)
    for module in (biasvar, biasvar.analysis, biasvar.plot)
    for name in module.__all__
    if inspect.isfunction(getattr(module, name)) or name == "Study"
}


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    """The examples call this store `sine.zarr`, and its result `ds`."""
    path = tmp_path_factory.mktemp("examples") / "sine.zarr"
    keep = {"coefficients": True, "variance_sources": True, "integration_orders": [1, 2]}
    biasvar.run(study(sample_size=[12, 30], keep=keep), store=path)
    return path


@pytest.mark.parametrize("name", PUBLIC)
def test_a_docstring_has_every_parameter_and_an_example_that_runs(name, store):
    text = inspect.getdoc(PUBLIC[name])
    sections = dict(re.findall(r"^(\w+)\n-+\n(.*?)(?=^\w+\n-+\n|\Z)", text, re.DOTALL | re.MULTILINE))
    assert sections.keys() >= {"Parameters", "Examples", *(["Returns"] * (name != "biasvar.Study"))}
    entries = re.findall(r"^\**(\w[\w, ]*)", sections["Parameters"], re.MULTILINE)
    assert {word.strip() for entry in entries for word in entry.split(",")} == set(
        inspect.signature(PUBLIC[name]).parameters
    )
    shutil.copytree(store, "sine.zarr")
    example = doctest.DocTestParser().get_doctest(
        text, {"biasvar": biasvar, "ds": biasvar.load(store)}, name, None, 0
    )
    failed, tried = doctest.DocTestRunner().run(example)
    plt.close("all")
    assert (failed, tried > 0) == (0, True)
