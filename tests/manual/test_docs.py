"""The manual is held to the code."""

import re
import runpy
import shlex
from dataclasses import astuple
from pathlib import Path

import pytest

import biasvar
from biasvar.data import drawn, laws, simulated_settings, table_settings
from biasvar.jobs import keeping
from biasvar.models import objectives
from biasvar.models.bases import BASES
from biasvar.models.kinds import KINDS as MODELS
from biasvar.models.network import HiddenUnits
from biasvar.recorders import kinds as recorders
from biasvar.settings import formula
from biasvar.study import schema
from support import ROOT, assert_shown

PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").glob("*.md"))]

RUN_BY_CI = ("python3 -m venv", "pip install", "make run", "make test")
"""These would install into, or recurse into, the test run. .ci/run and .ci/install carry them out."""


def page(name):
    return (ROOT / name).read_text(encoding="utf-8")


RUNNING = ["models", "decompose", "report", "classifiers", "coming-from", "research", "experiments", "inputs"]
RUNNING += ["predictions", "where", "backends", "tutorial-my-models"]
SHOWING = ("README.md", "docs/research.md", "docs/tutorial")
"""In these, a block of text is what the code before it prints. … stands for what is left out."""


@pytest.mark.parametrize(
    "name",
    [
        "README.md",
        "docs/tutorial.md",
        *(pytest.param(f"docs/{name}.md", marks=pytest.mark.slow) for name in RUNNING),
    ],
)
def test_commands_and_code_run_and_print_what_is_shown(cli, capsys, monkeypatch, name):
    Path("workflows").symlink_to(ROOT / "workflows")
    if name.startswith(SHOWING):
        monkeypatch.setattr(keeping, "USUAL_NOISE", "bound")
    names, printed = {}, ""
    blocks = re.findall(r"(?:`([\w.]+)`:\n\n)?```(\w+)\n(.*?)```", page(name), re.DOTALL)
    assert blocks
    for file, language, code in blocks:
        if language == "toml":
            Path(file).write_text(code, encoding="utf-8")
        elif language == "python":
            exec(code, names)
            printed = capsys.readouterr().out
        elif language == "sh":
            for line in (line for line in code.splitlines() if not line.startswith(RUN_BY_CI)):
                program, *arguments = shlex.split(line, comments=True)
                status, printed, _ = astuple(cli(*arguments))
                assert (program, status) == ("biasvar", 0), line
        elif language == "text" and name.startswith(SHOWING):
            assert_shown(code, printed)


def test_the_manual_shows_the_network_that_the_gallery_runs():
    assert page("workflows/papers/torch_network.py").partition('"""\n\n')[2] in page("docs/research.md")


def rows(title):
    section = re.search(rf"^#+ {title}\n(.*?)^#", page("docs/study-file.md"), re.DOTALL | re.MULTILINE)[1]
    return dict(re.findall(r"^\| `([\w.]+)` \|([^|]*)\|", section, re.MULTILINE))


def test_the_reference_lists_exactly_the_keys_of_the_schema():
    tables = {
        "data": (simulated_settings.SimulatedData, drawn.DrawnData, table_settings.TableData),
        "test": (simulated_settings.SimulatedTest, drawn.DrawnTest, table_settings.TableTest),
        "model": MODELS,
        "grid": (schema.Grid,),
        "keep": (recorders.Keep,),
    }
    keys = {
        f"{table}.{key}"
        for table, sections in tables.items()
        for section in sections
        for key in section.model_fields
    }
    assert set(rows("Keys")) == keys | (schema.Settings.model_fields.keys() - tables.keys())


KINDS = {
    "Losses": recorders.LOSSES,
    "Targets": laws.TARGETS,
    "Inputs": laws.INPUTS,
    "Noise": laws.NOISES,
    "Bases": BASES | {"network": HiddenUnits},
    "Penalties": objectives.PENALTIES,
    "Solvers": objectives.SOLVERS,
}


@pytest.mark.parametrize("title", KINDS)
def test_the_reference_lists_exactly_each_kinds_settings_and_defaults(title):
    def written(name, field):
        name = field.alias or name
        return (
            name
            if field.is_required() or field.default is None
            else f"{name} = {str(field.default).lower().removesuffix('.0')}"
        )

    kinds = {kind: spec for kind, spec in KINDS[title].items() if kind != "python"}
    expected = {
        kind: {written(*field) for field in spec.model_fields.items()} - {"kind"}
        for kind, spec in kinds.items()
    }
    assert {kind: set(re.findall(r"`(.*?)`", settings)) for kind, settings in rows(title).items()} == expected


def test_every_function_variable_and_public_name_is_documented():
    assert set(re.search(r"meanings: `(.*?)`", page("docs/study-file.md"), re.DOTALL)[1].split()) == set(
        formula.FUNCTIONS
    )
    names = [
        *(name for name in recorders.all_variables() if not name.endswith(("_sem", "_se", "_low", "_high"))),
        *biasvar.analysis.__all__,
        *biasvar.plot.__all__,
    ]
    assert [name for name in names if not re.search(rf"`{name}\b", page("docs/results.md"))] == []


def test_the_api_reference_and_the_notebook_are_up_to_date():
    for name, make in runpy.run_path(str(ROOT / "workflows" / "manual.py"))["MADE"].items():
        assert page(f"docs/{name}") == make(), "Run make manual."


@pytest.mark.slow
def test_the_notebook_runs_and_its_text_agrees_with_its_numbers():
    import nbclient
    import nbformat

    notebook = nbformat.read(ROOT / "docs" / "tutorial-my-models.ipynb", as_version=4)
    nbformat.validate(notebook)
    nbclient.execute(notebook, cwd=Path.cwd(), timeout=600)
    ds = biasvar.load("patients.zarr").sel(sample_size=176)
    shares = (ds.variance / ds.expected_error).to_series()
    assert ds.expected_error.idxmax() == "tree(max_depth=8)"
    assert round(shares["tree(max_depth=8)"], 1) == 0.5  # The text says "about half".
    assert shares["ridge"] < 0.1


@pytest.mark.parametrize("path", PAGES, ids=lambda path: path.name)
def test_links_lead_somewhere(path):
    for target, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", path.read_text(encoding="utf-8")):
        file = path.parent / target if target else path
        assert file.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", file.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [
                re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings
            ], anchor
