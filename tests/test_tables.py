"""Tables as people save them, and studies on tables."""

import datetime
import json
from pathlib import Path

import numpy as np
import openpyxl
import pytest

import biasvar
from support import write

ROWS = [
    ["Höhe", "mass", "y"],
    ["1.5", "1200.25", "-3"],
    ["2.25", "900.5", "4.5"],
    ["3", "2500", "1e1"],
    ["4.75", "10.125", "7"],
    ["5", "0.5", "2"],
]


def text(rows=ROWS, delimiter=",", end="\n"):
    return "".join(delimiter.join(row) + end for row in rows)


def commas(rows):
    return [[cell.replace(".", ",") for cell in row] for row in rows]


SAVED = {
    "tsv": text(delimiter="\t").encode(),
    "spaces": text(delimiter="   ").encode(),
    "numpy header": ("# " + text(delimiter=" ")).encode(),
    "semicolons": text(delimiter=";").encode(),
    "decimal commas": text(commas(ROWS), ";").encode(),
    "grouped": text(commas(ROWS), ";").replace("1200,25", "1.200,25").encode(),
    "quoted thousands": text().replace("1200.25", '"1,200.25"').encode(),
    "bom and crlf": text(end="\r\n").encode("utf-8-sig"),
    "cr": text(end="\r").encode(),
    "utf-16": text(delimiter="\t").encode("utf-16"),
    "windows": text().encode("cp1252"),
    "titles": ("Values of y\nExported, 2020\n\n" + text()).encode(),
    "sep line": ("sep=;\n" + text(delimiter=";")).encode(),
    "empty rows": text([[], *ROWS[:3], ["", "", ""], [], *ROWS[3:], [" "]]).encode(),
    "padded names": text([[" Höhe ", "mass\u00a0", " Y"], *ROWS[1:]], ", ").encode(),
    "minus sign": text().replace("-3", "−3").encode(),
    "text and dates": text(
        [["site", *ROWS[0], "day", ""], *(['"a, b"', *row, "2020-01-02", ""] for row in ROWS[1:])]
    ).encode(),
    "index column": text([["", *ROWS[0]], *([str(i), *row] for i, row in enumerate(ROWS[1:]))]).encode(),
}


def fitted(cli, content, *options, name="t.csv"):
    if content is not None:
        Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return cli("fit", name, "--y", "y", "--json", *options)


def assert_clean(result):
    values = np.array(ROWS[1:], float)
    found = json.loads(result.out)
    assert found["coef"] == biasvar.fit(values[:, :2], values[:, 2]).coef.tolist()
    assert found["inputs"] == ["Höhe", "mass"]


@pytest.mark.parametrize("form", SAVED)
def test_each_way_of_saving_gives_the_clean_result(cli, form):
    assert_clean(fitted(cli, SAVED[form]))


def test_a_workbook_gives_the_clean_result(cli):
    book = openpyxl.Workbook()
    book.active.append(["Notes only"])
    sheet = book.create_sheet("data")
    for row in [
        ["My title"],
        [],
        [None, *ROWS[0], "when"],
        *([None, *map(float, row), datetime.date(2020, 1, 2)] for row in ROWS[1:]),
    ]:
        sheet.append(row)
    book.save("t.xlsx")
    assert_clean(fitted(cli, None, name="t.xlsx"))
    book.copy_worksheet(sheet)
    book.save("t.xlsx")
    assert "--sheet" in fitted(cli, None, name="t.xlsx").err
    assert_clean(fitted(cli, None, "--sheet", "data", name="t.xlsx"))


@pytest.mark.parametrize(("mark", "other"), [(",", "."), (".", ",")])
def test_an_ambiguous_number_names_the_option_that_settles_it(cli, mark, other):
    content = f"x;y\n0;0\n1;1{mark}234\n"
    result = fitted(cli, content)
    assert (result.status, "row 3, column y" in result.err, "--decimal" in result.err) == (2, True, True)
    assert json.loads(fitted(cli, content, "--decimal", mark).out)["coef"][1] == 1.234
    assert json.loads(fitted(cli, content, "--decimal", other).out)["coef"][1] == 1234


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (text().replace("900.5", "9o0"), "row 3, column mass holds '9o0'"),
        (text().replace("900.5", "inf"), "row 3, column mass"),
        (text().replace("900.5", "9_0"), "row 3, column mass"),
        (text().replace("900.5", "900,5"), "row 3 has 4 cells"),
        (text(delimiter=";").replace("900.5", "900,5"), "decimal mark"),
        ("x,y\n$1,2\n$2,3\n", "row 2, column x"),
        (text().replace("4.5", "NA"), "row 3, column y has no value"),
        (text().replace(",y", ",yy"), "no column 'y'. Did you mean yy?"),
        (text().replace("mass", "y"), "2 columns are called"),
        (text(ROWS[1:]), "column names"),
        (text(ROWS[:1]), "no rows"),
        ("", "no table"),
        ("site,x,y\na,1,2\nb,2,3\nTotal,3,5\n", "row 4 is labelled 'Total'"),
    ],
)
def test_a_bad_table_is_named_by_row_and_column(cli, content, message):
    result = fitted(cli, content)
    assert (result.status, result.out) == (2, "")
    assert message in result.err


def test_rows_with_missing_values_are_dropped_on_request_and_counted(cli):
    result = fitted(cli, text([*ROWS, ["1", "", "2"], ["1", "2"]]), "--missing", "drop")
    assert_clean(result)
    assert (json.loads(result.out)["n_dropped"], "dropped 2 of 7 rows" in result.err) == (2, True)


@pytest.fixture
def table():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(200, 2))
    Path("data").mkdir()
    np.savetxt(
        "data/t.csv", np.c_[x, x @ [1, 2] + rng.normal(size=200)], delimiter=",", header="a,b,y", comments=""
    )
    return {
        "data": {"file": "t.csv", "y": "y"},
        "grid": {"degree": [0, 1, 2], "sample_size": [20, 150], "replicates": 50},
    }


def test_a_study_on_a_table_decomposes_what_can_be_known(cli, table):
    result = cli("run", write(table, "data/s.toml"), "-o", "s.zarr")
    ds = biasvar.load("s.zarr")
    assert not {"bias2", "noise", "risk"} & set(ds)
    np.testing.assert_allclose(ds.bias2_plus_noise + ds.variance, ds.test_error, rtol=1e-10)
    assert all(part in " ".join(result.out.split()) for part in ("free intercept", "understates variance"))
    samples = [biasvar.replay(ds, sample_size=150, replicate=k) for k in range(50)]
    assert all(len(np.unique(sample.y)) == 150 for sample in samples)
    test = ~np.isin(ds.table_y, np.concatenate([sample.y for sample in samples]))
    predictions = np.array([biasvar.fit(sample.x, sample.y).predict(ds.table_x[test]) for sample in samples])
    cell = ds.sel(degree=1, sample_size=150).squeeze()
    assert test.sum() == 40
    np.testing.assert_allclose(cell.variance, predictions.var(axis=0, ddof=1).mean())
    np.testing.assert_allclose(cell.test_error, np.mean((predictions - ds.table_y.values[test]) ** 2))
    assert cli("report", "s.zarr", "-o", "r.html").status == 0


def test_the_store_keeps_the_numbers_and_notices_a_changed_file(cli, table):
    run = ["run", write(table, "data/s.toml"), "-o", "s.zarr"]
    assert cli(*run).status == 0
    path, content = Path("data/t.csv"), Path("data/t.csv").read_text()
    path.write_text(content.replace(",", ";"))
    assert cli(*run, "--set", "grid.replicates=60").status == 0
    path.write_text(content + "1,2,3\n")
    result = cli(*run, "--set", "grid.replicates=60")
    assert (result.status, "data.file" in result.err) == (2, True)
    path.unlink()
    assert cli("verify", "s.zarr", "--full").status == 0


def test_a_subsample_cannot_exceed_the_pool(cli, table):
    result = cli("run", write(table, "data/s.toml"), "--set", "grid.sample_size=161")
    assert (result.status, "only 160 of the 200 rows" in result.err) == (2, True)


def test_bootstrapping_moves_the_peak_and_show_warns(cli):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(80, 10))
    np.savetxt("t.txt", np.c_[x, x[:, 0] + 0.3 * rng.normal(size=80)], header=" ".join([*"abcdefghij", "y"]))
    document = {
        "data": {"file": "t.txt", "y": "y", "resample": "bootstrap"},
        "test": {"fraction": 0.5},
        "model": {"basis": "relu", "intercept": "none"},
        "grid": {"degree": [5, 10, 15, 20, 25, 30, 35, 40, 80], "sample_size": 40, "replicates": 100},
    }
    assert "near p = 25, not at p = 40" in " ".join(cli("run", write(document), "-o", "s.zarr").out.split())
    assert biasvar.analysis.double_descent(biasvar.load("s.zarr")).peak.item() == 25
