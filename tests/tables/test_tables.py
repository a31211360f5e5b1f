"""Tables as people save them."""

import bz2
import datetime
import gzip
import io
import json
import lzma
import sys
import warnings
import zipfile
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest

import biasvar
from biasvar.data.tables import unpack
from biasvar.data.tables.read import read_inputs, read_table
from biasvar.data.tables.reading import Reading
from biasvar.errors import BiasvarWarning, InputError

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
    assert message in result.err
    if "mass is not used as an input" in result.err:
        result = fitted(cli, content, "--x", "mass")
    assert (result.status, result.out, message in result.err) == (2, "", True)


def test_rows_with_missing_values_are_dropped_on_request_and_counted(cli):
    result = fitted(cli, text([*ROWS, ["1", "", "2"], ["1", "2"]]), "--missing", "drop")
    assert_clean(result)
    assert (json.loads(result.out)["n_dropped"], "dropped 2 of 7 rows" in result.err) == (2, True)


DOSE = [1, 2, 3, 4, 5, 6, 7, 8]
GAIN = [3.1, 4.9, 6.9, 9.1, 11.1, 12.9, 14.9, 17.1]  # The least-squares line is 1 + 2 dose.
PLOTS = ["North field", "Yard", "Low meadow 2", "Hill", "Old orchard", "Pond", "East strip", "Lane"]


def trial(header, row):
    """The eight trials, each written by the format `row`."""
    return header + "".join(
        row.format(d=d, g=g, plot=plot, site=("west", "east")[d % 2]) + "\n"
        for d, g, plot in zip(DOSE, GAIN, PLOTS, strict=True)
    )


PLAIN = trial("dose,gain\n", "{d},{g}")
ARFF = "% 8 trials\n@relation trial\n@attribute dose real\n@attribute gain real\n@data\n"


def zipped(files):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return content.getvalue()


def workbook(rows, formats=()):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    for cell, number_format in formats:
        book.active[cell].number_format = number_format
    book.save(content := io.BytesIO())
    return content.getvalue()


def saved(content, name="t.csv"):
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return Path(name)


def read(content, y="gain", x=None, *, name="t.csv", test=None, **options):
    """The table, and its warnings as one text."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        table = read_table(saved(content, name), Reading(y, x, **({"spelling": "option"} | options)), test)
    return table, "\n".join(str(warning.message) for warning in caught)


NO_HEADER = {"y": "2", "x": ["1"], "header": False}
FORMS = {
    "no header": (trial("", "  {d:.2f}  {g:5.2f}"), NO_HEADER),
    "no header, commas": (trial("", "{d},{g}"), NO_HEADER),
    "no header, decimal commas": (trial("", "{d},0;{g}").replace(".", ","), NO_HEADER),
    "no header, comments": (
        trial("# Station\n# (-99.99 is a gap)\n#\n#   decimal  level\n#  date\n", "2001 {d} 2001.{d} {g}"),
        {"y": "4", "x": ["2"], "header": False},
    ),
    "commented header": (trial("# A trial\n#\n# dose,gain\n", "{d},{g}"), {}),
    "commented header, no space": (trial("#dose\tgain\n", "{d}\t{g}"), {}),
    "comments below": (PLAIN.replace("3,", "# a remark, at length, here\n#another\n3,"), {}),
    "write.table": (trial('"dose" "gain"\n', '"{d}" {d} {g}'), {}),
    "write.table, named rows": (trial('"dose" "gain"\n', '"{plot}" {d} {g}'), {}),
    "write.table, unquoted": (trial("dose\tgain\n", "{d}\t{d}\t{g}"), {}),
    "write.csv": (trial('"","dose","gain"\n', '"{d}",{d},{g}'), {}),
    "trailing commas": (trial("dose,gain\n", "{d},{g},"), {}),
    "aligned by tabs": (trial("dose\tgain\n", "{d}\t\t{g}"), {"x": ["dose"]}),
    "write.table, empty column": (trial("note\tdose\tgain\n", "{d}\t\t{d}\t{g}"), {}),
    "aligned": (trial("plot          dose  gain\n", "{plot:14}{d:4}{g:6}"), {}),
    "aligned, a word first": (trial("dose  gain  plot name\n", "{d:4}{g:6}  {plot}"), {}),
    "aligned, shared gap": (trial("plot      dose  gain\n", "Field {d}x  {d:4}{g:6}"), {}),
    "aligned, empty cell": (trial("dose  site  gain\n", "{d:4}  {site}{g:6}").replace("west", "    "), {}),
    "aligned, row names": (trial("       \t      dose gain\n", "Plot_number_{d}xx\t{d}   {g}"), {}),
    "printed frame": (pd.DataFrame({"dose": DOSE, "gain": GAIN}).to_string(), {}),
    "quoted line break": (trial("note,dose,gain\n", '"a\nb, c",{d},{g}'), {}),
    "space before a quote": (trial("note, dose, gain\n", 'a, "{d}", "{g}"'), {}),
    "no last line break": (PLAIN.rstrip(), {}),
    "gzip": (gzip.compress(PLAIN.encode()), {"name": "t.csv.gz"}),
    "bzip2": (bz2.compress(PLAIN.encode()), {"name": "t.csv.bz2"}),
    "xz": (lzma.compress(PLAIN.encode()), {"name": "t.csv.xz"}),
    "zip": (zipped({"d/t.csv": PLAIN, "__MACOSX/d/._t.csv": "x"}), {"name": "t.zip"}),
    "zipped workbook": (
        zipped({"t.xlsx": workbook([["dose", "gain"], *zip(DOSE, GAIN, strict=True)])}),
        {"name": "t.zip"},
    ),
    "arff": (trial(ARFF, "{d},{g}"), {"name": "t.arff"}),
    "arff with strings": (
        trial(ARFF.replace("@data", "@attribute plot string\n@data"), "{d}, {g}, 'it\\'s 5%, {plot}' % seen"),
        {"name": "t.arff"},
    ),
    "arff with tabs": (trial(ARFF, "{d}\t{g}"), {"name": "t.arff"}),
    "names in single quotes": (trial("'dose' 'gain'\n", "{d} {g}"), {}),
    "arff in gzip": (gzip.compress(trial(ARFF, "{d}, {g}").encode()), {"name": "t.gz"}),
    "parquet": (pd.DataFrame({"dose": DOSE, "gain": GAIN}).to_parquet(), {"name": "t.parquet"}),
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_of_file_gives_the_same_rows(form):
    content, options = FORMS[form]
    table, _ = read(content, **options)
    assert (table.x.tolist(), table.y.tolist(), table.dropped) == ([[d] for d in DOSE], GAIN, 0)


@pytest.mark.parametrize(
    ("content", "options", "coef"),
    [
        (trial("", "{d} {g}"), "--y 2 --x 1 --no-header", [1, 2]),
        (PLAIN + "9,-99.99\n10,-99.990\n", "--y gain --missing drop --na=-99.99", [1, 2]),
        (PLAIN + "9,***\n", "--y gain --missing drop --na ***", [1, 2]),
        (trial("day,gain\n", "1970-01-0{d},{g}"), "--y gain --x day", [3, 2]),
        ("d,s,y\n1,e,3\n2,w,10\n3,e,7\n5,w,16\n", "--y y --x d --x s", [1, 2, 5]),
        ("d,s,y\n1,9,3\n2,10,10\n3,9,7\n5,10,16\n", "--y y --categorical s", [1, 2, 5]),
    ],
)
def test_the_command_line_takes_the_table_options(cli, content, options, coef):
    result = cli("fit", str(saved(content)), "--json", *options.split())
    np.testing.assert_allclose(json.loads(result.out)["coef"], coef, rtol=1e-9)


EATEN = "A,0.5,11\nB,1.5,7\nA,2.5,3\nB,3.5,7\nA,4.5,9\n"


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (EATEN, {"y": "3"}, "row 3 holds numbers.*--no-header"),
        ("8 rows,of trials\n" + trial("", "{d},{g}"), NO_HEADER, "row 1.*start it with '# '"),
        (EATEN, {"y": "11"}, "row 1 holds numbers.*--no-header"),
        ("5,7\n1,2\n3,4\n", {"y": "2"}, "row 2 holds numbers.*--no-header"),
        (trial("", "{d}.0 {g}"), {"y": "2", "spelling": "key"}, "data.header = false"),
        (trial("# date level\n", "2001 {d} 7 {g}"), {"y": "level"}, "4 cells.*--no-header"),
        (trial("dose\tgain\tnote\n", "10{d}\t{d}\t{g}\t"), {"x": ["dose"]}, "ambiguous.*row names"),
        (trial("dose,gain\n", "{d},{g}").replace(".", ","), {}, "row 2 has 3 cells"),
        (trial("dose,gain,note\n", "{d},{g},a").replace("4.9,a", '4.9,"a'), {}, "row 3 opens a quote"),
        (PLAIN + "9,***\n", {}, r"row 10, column gain.*--na '\*\*\*'"),
        (PLAIN + "9,***\n", {"spelling": "key"}, r'data.na = \["\*\*\*"\]'),
        (PLAIN + "9,\n", {"spelling": "argument"}, 'missing="drop"'),
        (PLAIN + "9,\n", {}, "--missing drop"),
        (trial("dose,gain\n", "{d} mg,{g}"), {"x": ["dose"]}, "'1 mg'.*unit.*--categorical dose"),
        ("x,gain\n*,1\n*,2\n*,3\n1,4\n2,5\n", {"x": ["x"]}, r"--na '\*'"),
        (trial("plot,gain\n", "{plot},{g}"), {"x": ["plot"]}, "different value in nearly every row"),
        (trial("site,gain\n", "{site},{g}"), {}, "--x site"),
        (trial("dose,gain\n", "{d},{site}"), {}, "column gain holds 'east'"),
        (trial("day,gain\n", "0{d}/02/2024,{g}"), {"x": ["day"]}, "'01/02/2024', which is ambiguous"),
        (trial("day,gain\n", "1{d}/02/24,{g}"), {"x": ["day"]}, "two digits"),
        (trial("day,gain\n", "2023-02-2{d},{g}") + "2023-02-29,1\n", {"x": ["day"]}, "row 10.*not a date"),
        (trial("dose,site,gain\n", "{d},{site},{g}"), {"order": "site"}, "gives no order"),
        (trial("dose,site,gain\n", "{d},{site},{g}"), {"test_where": {"site": "W"}}, "from: east, west"),
        (trial("dose,w,gain\n", "{d},-1,{g}"), {"weights": "w"}, "must not be negative"),
        (zipped({"a.csv": PLAIN, "b.csv": PLAIN}), {}, r"2 files \(a.csv, b.csv\)"),
        (gzip.compress(PLAIN.encode())[:-12], {}, "cannot be unpacked"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\r", {}, "neither text nor"),
        (PLAIN, {"name": "t.parquet"}, "cannot be read as Parquet"),
        (PLAIN, {"name": "t.xlsx"}, "cannot be opened as a workbook"),
        (PLAIN, {"name": "t.arff"}, "cannot be read as ARFF"),
        (ARFF + "1,3.1\n2,4,9\n", {}, "row 7 has 3 values"),
        (ARFF + "1,3.1\n2,?\n", {}, "row 7, column gain has no value"),
        (ARFF + "{0 1, 1 3.1}\n", {}, "sparse"),
    ],
    ids=lambda value: value if isinstance(value, str) and "\n" not in value else "",
)
def test_a_refusal_names_its_cause_and_remedy(content, options, message):
    with pytest.raises(InputError, match=message):
        read(content, **options)


def test_numbers_are_rounded_exactly():
    rng = np.random.default_rng(0)
    cells = [
        f"{value:.{rng.integers(15, 26)}g}"
        for value in rng.normal(size=3000) * 10.0 ** rng.integers(-30, 30, 3000)
    ]
    cells += [
        "2.2250738585072011e-308",
        "9007199254740993",
        "1.00000000000000011102230246251565404236316680908203126",
    ]
    content = "dose;gain\n" + "".join(f"{cell};1\n" for cell in cells)
    for form in (content, content.replace(".", ","), content + "NA;1\n"):
        assert read(form, missing="drop")[0].x[:, 0].tolist() == [float(cell) for cell in cells]


def test_without_a_header_every_row_is_data():
    table, _ = read(EATEN, "3", ["2"], header=False)
    assert (table.names, table.y.tolist()) == (["2"], [11, 7, 3, 7, 9])


def test_years_may_be_column_names_with_a_warning():
    table, said = read(trial("plot,2019,2020\n", "{plot},{d},{g}"), "2020")
    assert (table.y.tolist(), "--no-header" in said) == (GAIN, True)


@pytest.mark.parametrize(
    "content", ["0,1.5\n" + PLAIN, PLAIN + "# 9,19\n", PLAIN.replace(",", " ") + "# 9 19\n"]
)
def test_a_row_of_data_above_the_header_or_in_a_comment_is_counted(content):
    table, said = read(content)
    assert (table.y.tolist(), table.dropped, "dropped 1 rows" in said) == (GAIN, 1, True)


def test_a_label_may_start_with_a_hash():
    assert read(trial("plot,dose,gain\n", "#{d}a,{d},{g}"))[0].y.tolist() == GAIN


def test_row_names_are_never_assumed_silently():
    assert "row's name" in read(FORMS["write.table"][0])[1]


@pytest.mark.parametrize(
    ("name", "inputs", "warning"),
    [
        ("row.names", ["dose"], "only counts the rows"),
        ("Unnamed: 0", ["dose"], "only counts the rows"),
        ("", ["dose"], "unnamed"),
        ("id", ["id", "dose"], "looks like the rows' numbers"),
        ("index", ["index", "dose"], "looks like the rows' numbers"),
        ("month", ["month", "dose"], ""),
    ],
)
def test_a_row_counter_is_no_default_input(name, inputs, warning):
    content = trial(f"{name},dose,gain\n", "{d},{d}.5,{g}")
    table, said = read(content)
    assert (table.names, warning in said, bool(said)) == (inputs, True, bool(warning))
    if name:
        assert read(content, x=[name])[0].x[:, 0].tolist() == DOSE


def test_typed_cells_stay_typed_beside_text():
    table, _ = read(workbook([["dose", "gain"], [1.125, 1.125], [2, "4,9"], [3, 0.1 + 0.7]]), name="t.xlsx")
    assert (table.x[:, 0].tolist(), table.y[:2].tolist()) == ([1.125, 2, 3], [1.125, 4.9])


def test_an_unused_cell_cannot_stop_a_workbook():
    rows = [["dose", "gain", "took"], [1, 3, 0.5], [2, 5, 1e12], [3, 7, 0.25]]
    table, _ = read(workbook(rows, [(f"C{i}", "[h]:mm:ss") for i in (2, 3, 4)]), name="t.xlsx")
    assert (table.names, table.y.tolist()) == (["dose"], [3, 5, 7])


def test_a_far_cell_does_not_fill_the_memory():
    book = openpyxl.load_workbook(io.BytesIO(workbook([["dose", "gain"], [1, 3], [2, 5]])))
    book.active["XFD100000"] = "stray"
    book.save(content := io.BytesIO())
    assert read(content.getvalue(), x=["dose"], name="t.xlsx", missing="drop")[0].y.tolist() == [3, 5]


@pytest.mark.parametrize("name", ["t.xlsx", "t.csv"])
def test_a_row_of_errors_is_a_row_of_missing_values(name):
    rows = [["dose", "gain"], [1, 3], ["#N/A", "#DIV/0!"], [2, 5], ["#REF!", "#N/A"]]
    content = workbook(rows) if name == "t.xlsx" else text([list(map(str, row)) for row in rows])
    with pytest.raises(InputError, match="row 3, column gain has no value"):
        read(content, name=name)
    table, said = read(content, name=name, missing="drop")
    assert (table.y.tolist(), table.dropped, "dropped 2 of 4" in said) == ([3, 5], 2, True)


def test_a_workbooks_dates_and_booleans_are_inputs():
    rows = [[datetime.datetime(1970, 1, 2, 12), True, 1], [datetime.date(1970, 1, 5), False, 2]]
    table, _ = read(workbook([["day", "wet", "gain"], *rows]), x=["day", "wet"], name="t.xlsx")
    assert (table.x.tolist(), table.columns[1].levels) == ([[1.5, 1], [4, 0]], (False, True))


@pytest.mark.parametrize("form", ["gzip", "bzip2", "xz", "zip", "zipped workbook", "parquet", "xlsx"])
def test_a_file_that_unpacks_past_the_limit_is_refused(monkeypatch, form):
    content, options = FORMS.get(form) or (workbook([["dose", "gain"], [1, 2]]), {"name": "t.xlsx"})
    monkeypatch.setattr(unpack, "MAX_UNPACKED_BYTES", 50)
    with pytest.raises(InputError, match="unpacks to more than the limit"):
        read(content, **options)


def test_an_arrow_without_parquet_gets_a_remedy(monkeypatch):
    monkeypatch.setitem(sys.modules, "pyarrow.parquet", None)
    with pytest.raises(InputError, match="Install pyarrow with pip"):
        read(FORMS["parquet"][0])


def test_arff_has_categories_dates_and_gaps():
    content = (
        "@RELATION t\n@ATTRIBUTE 'the site' { west , Höhe }\n@attribute day date yyyy-MM-dd\n"
        "@attribute gain numeric\n@DATA\nwest,1970-01-03,1\n% a remark\nHöhe,1970-01-04,2\n?,?,3\n"
    )
    table, _ = read(content, x=["the site", "day"], missing="keep")
    np.testing.assert_array_equal(table.x, [[1, 2], [0, 3], [np.nan, np.nan]])
    assert table.columns[0].levels == ("Höhe", "west")


@pytest.mark.parametrize(
    "cells",
    [
        ("2021-03-01", "2021-03-14"),
        ("2021/3/1", "2021/3/14"),
        ("01.03.2021", "14.03.2021"),
        ("3/1/2021", "3/14/2021"),
        ("3/1/2021 12:00 AM", "3/14/2021 12:00 AM"),
        ("1 Mar 2021", "March 14 2021"),
        ("2021-03", "2021-03-14T01:00:00+01:00"),
    ],
)
def test_a_date_is_its_days_since_1970(cells):
    table, _ = read(f"day,gain\n{cells[0]},1\n{cells[1]},2\n", x=["day"])
    first = (datetime.date(2021, 3, 1) - datetime.date(1970, 1, 1)).days
    assert (table.columns[0].kind, table.x[:, 0].tolist()) == ("date", [first, first + 13])


@pytest.mark.parametrize(
    ("cells", "levels", "codes"),
    [
        ("10 9 9.0", (9, 10), [1, 0, 0]),
        ("02134 2134 10001", ("02134", "10001", "2134"), [0, 2, 1]),
        ("1.1 1.10 2", ("1.1", "1.10", "2"), [0, 1, 2]),
        ("TRUE false True", (False, True), [1, 0, 1]),
        ("some none NA", ("none", "some"), [1, 0]),
        ("3 -99.0 1", (1, 3), [1, 0]),
    ],
)
def test_levels_are_sorted_and_keep_distinct_codes_apart(cells, levels, codes):
    content = "c,gain\n" + "".join(f"{cell},1\n" for cell in cells.split())
    table, _ = read(content, categorical=["c"], na=[-99], missing="drop")
    assert (table.columns[0].levels, table.x[:, 0].tolist()) == (levels, codes)


@pytest.mark.parametrize("other", ["EAST", "east.", "ｅａｓｔ"])
def test_categories_that_are_spelt_nearly_alike_give_a_warning(other):
    assert "spell them alike" in read(f"site,gain\neast,1\n{other},2\n", x=["site"])[1]


def test_keep_keeps_missing_inputs_and_drops_rows_without_y():
    table, said = read("dose,gain\n1,2\n,3\n4,\n", missing="keep")
    np.testing.assert_array_equal(table.x, [[1], [np.nan]])
    assert (table.dropped, "dropped 1 of 3" in said) == (1, True)


def test_categories_are_default_inputs_on_request():
    content = trial("plot,site,dose,day,gain\n", "{plot},{site},{d},2020-01-0{d},{g}")
    table, said = read(content, default_categories=True)
    assert (table.names, "plot is not used" in said) == (["site", "dose"], True)
    assert read(content)[0].names == ["dose"]


def test_y_may_be_labels_on_request():
    content = "dose,site,wet\n1,west,TRUE\n2,east,FALSE\n"
    table, _ = read(content, "site", labels=True)
    assert (table.response.levels, table.y.tolist()) == (("east", "west"), [1, 0])
    assert read(content, "wet")[0].y.tolist() == [1, 0]
    assert read(content, "wet", labels=True)[0].response.levels == (False, True)


def test_columns_with_a_role_are_no_default_inputs():
    content = "w,who,month,train,dose,gain\n0,7,1,1,1,1\n1,9,2,1,2,\n2,8,4,1,3,3\n1,9,3,0,4,4\n1,8,5,0,5,5\n"
    roles = {"weights": "w", "groups": "who", "order": "month", "test_where": {"train": "0"}}
    table, _ = read(content, missing="drop", **roles)
    assert (table.names, table.dropped) == (["month", "dose"], 1)
    assert {name: values.tolist() for name, values in table.per_row.items()} == {
        "weights": [2, 1, 1],
        "groups": [0, 1, 0],
        "order": [4, 3, 5],
        "is_test": [False, True, True],
    }


@pytest.mark.parametrize(("later", "first"), [("1970-04", "1970-01"), ("1970Q2", "1970Q1")])
def test_periods_give_an_order_and_are_no_default_input(later, first):
    table, said = read(f"when,dose,gain\n{later},1,1\n{first},2,2\n", order="when")
    assert (table.names, table.order.tolist(), said) == (["dose"], [90, 0], "")


def test_test_rows_share_the_categories_and_groups():
    test = saved("gain;who;site\n3,5;b;centre\n4;c;west\n;c;north\n", "test.csv")
    content = "site,who,gain\nwest,a,1\neast,b,2\n"
    table, _ = read(content, x=["site"], groups="who", test=test, missing="drop")
    assert (table.columns[0].levels, table.x[:, 0].tolist()) == (("centre", "east", "west"), [2, 1, 0, 2])
    assert (table.y.tolist(), table.groups.tolist(), table.dropped) == ([1, 2, 3.5, 4], [0, 1, 1, 2], 1)
    assert table.is_test.tolist() == [False, False, True, True]


def test_new_rows_are_read_by_name_and_coded_like_the_first():
    table, _ = read("zip,dose,gain\n10,1,1\n20,2,2\n", categorical=["zip"])
    with pytest.warns(BiasvarWarning, match="has not seen, in 1 of 2 rows: 30"):
        x = read_inputs(saved("dose,zip\n5,20.0\n6,30\n"), table.columns, Reading("gain"))
    assert x.tolist() == [[1, 5], [-1, 6]]
