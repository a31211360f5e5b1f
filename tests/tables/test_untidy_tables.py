"""Tables as people have them: long identifiers, further formats, and columns that spoil a result."""

import io
import json
from decimal import Decimal
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from sklearn.datasets import load_diabetes, load_iris
from sklearn.tree import DecisionTreeRegressor

import biasvar
from biasvar.data.tables.arrays import from_arrays
from biasvar.data.tables.read import read_table
from biasvar.data.tables.reading import Reading
from biasvar.runtime import memory
from support import FEW, page_text, study, table, warned, words, write

X, Y = table(200, 1)
IDS = [1_500_000_000_000_000_000 + 100 * (i // 4) for i in range(199)] + [None]
LINE = pd.DataFrame({"x": [1.0, 2, 3, 4, 5], "y": [3.0, 5, 7, 9, 11]})


def in_parquet(ids):
    pq.write_table(pa.table({"a": X[:, 0], "id": ids, "y": Y}), "t.parquet")
    return "t.parquet"


def in_json():
    Path("t.json").write_text(
        json.dumps([{"a": a, "id": i, "y": y} for a, i, y in zip(X[:, 0], IDS, Y, strict=True)])
    )
    return "t.json"


def in_pandas(ids):
    return pd.DataFrame({"a": X[:, 0], "id": ids, "y": Y})


def in_polars(kind, ids=IDS):
    return pl.DataFrame({"a": X[:, 0], "id": pl.Series(ids, dtype=kind), "y": Y})


SOURCES = {
    "polars": lambda: in_polars(pl.Int64),
    "polars, unsigned": lambda: in_polars(pl.UInt64),
    "polars, 128 bits": lambda: in_polars(pl.Int128),
    "polars, past 64 bits": lambda: in_polars(pl.Int128, [i and i + 2**100 for i in IDS]),
    "parquet": lambda: in_parquet(pa.array(IDS)),
    "parquet, decimals": lambda: in_parquet(pa.array([i and Decimal(i) for i in IDS])),
    "arrow, unsigned": lambda: in_pandas(pd.arrays.ArrowExtensionArray(pa.array(IDS, pa.uint64()))),
    "arrow, views of text": lambda: in_pandas(
        pd.arrays.ArrowExtensionArray(pa.array([i and f"n{i}" for i in IDS], pa.string_view()))
    ),
    "json": in_json,
}


@pytest.mark.parametrize("source", SOURCES)
def test_long_identifiers_stay_apart_beside_a_missing_one(source):
    with pytest.warns(biasvar.BiasvarWarning, match="dropped 1 of 200"):
        found = read_table(SOURCES[source](), Reading("y", groups="id", missing="drop"))
    assert found.groups.tolist() == [i // 4 for i in range(199)]


@pytest.mark.parametrize(
    "groups", ["id", pl.Series(IDS), IDS, [*IDS[:-1], np.nan]], ids=["name", "series", "list", "nan"]
)
def test_so_they_do_as_an_argument(groups):
    frame = in_polars(pl.Int64).select("a", *["id"] * isinstance(groups, str))
    with warned():
        assert from_arrays(frame, Y, groups=groups, missing="drop").groups.max() == 49


def test_wide_integers_are_numbers_and_views_of_text_are_categories():
    views = pd.arrays.ArrowExtensionArray(pa.array(["a", "b"] * 3, pa.string_view()))
    assert biasvar.fit(pd.DataFrame({"kind": views}), [1, 3] * 3).coef == pytest.approx([1, 2])
    wide = pl.DataFrame({"x": pl.Series([1, 2, 3], dtype=pl.Int128)})
    assert biasvar.fit(wide, pl.Series([3, 5, 7], dtype=pl.Int128)).coef == pytest.approx([1, 2])


@pytest.mark.parametrize("separator", [",", ", ", ";", "\t", " ", "   "])
def test_what_stands_in_quotes_is_kept(separator):
    levels = ['a, "b"', 'a,"b"', 'a; "b"', 'a;"b"', "a  b", "a b"]
    rows = [
        ["y", "kind"],
        *([str(i), '"' + level.replace('"', '""') + '"'] for i, level in enumerate(levels * 2)),
    ]
    Path("t.csv").write_text("\n".join(map(separator.join, rows)))
    with warned():
        assert read_table("t.csv", Reading("y", ["kind"])).columns[0].levels == tuple(sorted(levels))


def coefficients(cli, *arguments):
    result = cli("fit", *arguments, "--json")
    assert result.status == 0, result.err
    return json.loads(result.out)["coef"]


@pytest.mark.parametrize(
    ("declaration", "name"),
    [
        ('"daily dose" numeric', "daily dose"),
        ("'daily dose' REAL % in mg", "daily dose"),
        ('"dose in %" numeric% per day', "dose in %"),
        ("'the nurse\\'s dose'\tinteger", "the nurse's dose"),
    ],
)
def test_arff_takes_either_quote_and_comments(cli, declaration, name):
    lines = ["@relation doses % made up", f"@attribute {declaration}", "@attribute 'weight gain' numeric"]
    lines += ["@attribute note string % free text", '@attribute day date "yyyy-MM-dd" % ISO', "@data % rows"]
    lines += ['1,3,"first",2024-01-01', "2,5,'second',2024-01-02 % late", "3,7,third,2024-01-03"]
    Path("t.arff").write_text("\n".join(lines))
    assert coefficients(cli, "t.arff", "--y", "weight gain", "--x", name) == pytest.approx([1, 2])


WRITERS = {
    "line.dta": lambda path: LINE.to_stata(path, write_index=False),
    "new.dta": lambda path: LINE.to_stata(path, write_index=False, version=118),
    "line.dta.gz": lambda path: LINE.to_stata(path, write_index=False),
    "line.jsonl": lambda path: LINE.to_json(path, orient="records", lines=True),
    "lines.json": lambda path: LINE.to_json(path, orient="records", lines=True),
    "unnamed.txt": lambda path: LINE.to_json(path, orient="records", indent=2),
    "lists.json": lambda path: Path(path).write_text(json.dumps(LINE.to_dict("list"))),
    **{
        f"{form}.json": lambda path, form=form: LINE.to_json(
            path, orient=form, index=None if form in ("records", "columns") else False
        )
        for form in ("records", "columns", "split", "table")
    },
}


@pytest.mark.parametrize("name", WRITERS)
def test_stata_and_json_give_the_line(cli, name):
    WRITERS[name](name)
    assert coefficients(cli, name, "--y", "y") == pytest.approx([1, 2])


def test_json_keeps_every_digit_and_statas_labels_are_categories():
    in_pandas(pd.Categorical(["no", "yes"] * 100)).to_stata("t.dta", write_index=False)
    assert read_table("t.dta", Reading("y", ["id"])).columns[0].levels == ("no", "yes")
    np.testing.assert_array_equal(read_table(in_json(), Reading("y", ["a"])).y, Y)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("t.libsvm", b"3 1:1\n5 1:2\n", "libsvm"),
        ("a9a", b"-1 3:1 11:1 14:0.5\n+1 5:1 7:1\n", "libsvm"),
        ("t.sav", b"$FL2@(#) SPSS DATA FILE", "SPSS"),
        ("t.dat", b"$FL3@(#) SPSS DATA FILE", "SPSS"),
        ("t.dta", b"<stata_dta><header>", "Stata"),
        ("t.dta", b"x,y\n1,2\n", "Stata"),
        ("t.json", b'[{"x": 1, "y": 2}', "JSON"),
        ("t.json", b'{"x": 1, "y": 2}', "JSON"),
        ("t.json", b"7", "JSON"),
    ],
)
def test_what_cannot_be_read_is_refused_by_its_format(cli, name, content, cause):
    Path(name).write_bytes(content)
    result = cli("fit", name, "--y", 1, "--no-header")
    assert (result.status, cause in result.err) == (2, True), result.err


def test_times_of_day_are_not_taken_for_libsvm(cli):
    Path("t.txt").write_text("3 12:30\n5 13:30\n")
    assert "libsvm" not in cli("fit", "t.txt", "--y", 1, "--no-header").err


def test_a_second_header_row_and_a_legend_are_named_in_one_message(cli):
    numbers = [[2010, ":"], *([year, year / 2 - 1000] for year in range(2012, 2020))]
    book = openpyxl.Workbook()
    for row in [
        ["A rate"],
        [],
        ["PLACE", "Aland"],
        ["TIME"],
        *numbers,
        [],
        ["Special value"],
        [":", "not available"],
    ]:
        book.active.append(row)
    book.save("t.xlsx")
    arguments = ["t.xlsx", "--y", "Aland", "--x", "PLACE", "--na", ":", "--missing", "drop"]
    assert (
        "row 4 (a second header row?), nor in row 15, 16 (a legend or notes?)" in cli("fit", *arguments).err
    )
    book.active.delete_rows(15, 2)
    book.active.delete_rows(4)
    book.save("t.xlsx")
    assert coefficients(cli, *arguments) == pytest.approx([-1000, 0.5])


QUICK = ["--model", "Ridge", "--replicates", 4, "--folds", 2, "--workers", 0]


@pytest.fixture
def codes():
    voucher = ["K 1" if row % 7 == 1 else 1000 + row % 20 for row in range(200)]
    locker = [None if row % 3 else f"L{row % 2}" for row in range(200)]
    frame = pd.DataFrame({"width": X[:, 0], "voucher": voucher, "locker": locker, "stayed": 1 * (Y > 0)})
    frame.to_csv("t.csv", index=False)
    return frame


def test_an_input_that_nobody_asked_for_is_left_out_and_the_column_with_gaps_is_named(cli, codes):
    refused = cli("decompose", "t.csv", "--y", "stayed", *QUICK).err
    for part in (
        "voucher is not used as an input",
        "Leaving out locker keeps all 200 rows",
        "--missing keep",
    ):
        assert part in refused
    dropped = cli("decompose", "t.csv", "--y", "stayed", "--missing", "drop", *QUICK)
    assert (dropped.status, "Leaving out locker keeps all 200 rows" in words(dropped.out)) == (0, True)
    assert cli("decompose", "t.csv", "--y", "stayed", "--x", "voucher", "--x", "width", *QUICK).status == 2
    with pytest.raises(biasvar.InputError, match=r'locker keeps all 200 rows.* say missing="keep"'):
        biasvar.decompose("Ridge", codes[["width", "locker"]], codes.stayed)


def test_two_values_that_are_scored_as_an_amount_get_the_name_of_the_loss(cli, codes):
    arguments = ["decompose", "t.csv", "--y", "stayed", "--x", "width", *QUICK]
    assert "say --loss brier" in words(cli(*arguments, "-o", "a.zarr").out)
    assert "brier" not in cli(*arguments, "-o", "b.zarr", "--loss", "squared").out
    assert biasvar.compare("a.zarr", "b.zarr").status == "identical"
    with pytest.warns(biasvar.BiasvarWarning, match='say loss="brier"'):
        biasvar.decompose("Ridge", X, codes.stayed, **FEW)
    document = {
        "data": {"file": "t.csv", "y": "stayed", "x": "width"},
        "grid": {"degree": 1, "sample_size": 9, "replicates": 4},
    }
    assert 'say loss = "brier"' in cli("run", write(document)).err
    assert "brier" not in cli("run", write(document | {"loss": "squared"})).err


RECORDS = np.random.default_rng(0).choice(2_000_000, 200, replace=False)


def test_a_record_number_is_named_in_the_summary_and_on_the_page(cli):
    pd.DataFrame({"id": RECORDS, "width": X[:, 0], "y": Y}).to_csv("t.csv", index=False)
    result = cli("decompose", "t.csv", "--y", "y", *QUICK, "-o", "s.zarr")
    for text in (result.out, cli("show", "s.zarr").out, page_text(cli, "s.zarr")):
        assert "2 inputs: id, width" in words(text)
        assert "id is used as an input, but looks like a record number" in words(text)
    assert "record number" not in cli("decompose", "t.csv", "--y", "y", "--x", "id", *QUICK).err


@pytest.mark.parametrize(
    ("name", "values", "expected"),
    [
        ("customer_id", RECORDS, True),
        ("PassengerId", np.arange(200) + 892, True),
        ("Unnamed: 0", np.arange(200), True),
        ("income", RECORDS, False),
        ("paid", RECORDS, False),
        ("year", np.arange(200) + 1800, False),
        ("store_id", np.arange(200) % 7, False),
        ("index", Y, False),
    ],
)
def test_which_columns_of_a_frame_look_like_record_numbers(name, values, expected):
    with warned() as said:
        from_arrays(pd.DataFrame({"width": X[:, 0], name: values}), Y, will_split=True)
    assert len(said) == expected


def test_repeated_rows_are_named_and_groups_cure_them():
    x, y = (np.repeat(values, 5, axis=0) for values in table(60, 3))
    with pytest.warns(biasvar.BiasvarWarning, match="240 of 300 rows repeat .* groups="):
        leaking = biasvar.decompose(DecisionTreeRegressor(), x, y, replicates=4)
    assert "rows repeat" in words(biasvar.summary(leaking))
    with warned() as said:
        grouped = biasvar.decompose(DecisionTreeRegressor(), x, y, groups=np.arange(300) // 5, **FEW)
    assert (said, leaking.expected_error[-1] < 0.1, grouped.expected_error[-1] > 1) == ([], True, True)


def test_rows_that_agree_by_chance_are_not_called_copies():
    rng = np.random.default_rng(0)
    tables = [load_iris(return_X_y=True), load_diabetes(return_X_y=True)]
    for inputs in range(1, 16):
        x = rng.integers(2, size=(500, inputs))
        tables.append((x, rng.random(500) < 0.2 + 0.6 * x[:, 0]))
    with warned() as said:
        for x, y in tables:
            from_arrays(x, y, will_split=True)
    assert said == []


@pytest.mark.parametrize("form", [np.asarray, pd.DataFrame, np.ndarray.tolist])
def test_too_many_inputs_are_refused(form):
    with pytest.raises(biasvar.InputError, match="100,001 inputs, past the limit of 100,000"):
        biasvar.decompose("Ridge", form(np.zeros((4, 100_001))), np.arange(4))


def test_very_many_classes_on_very_many_rows_are_refused_before_memory_runs_out(monkeypatch):
    monkeypatch.setattr(memory, "limit", lambda: 24 * 2**30)
    with pytest.raises(biasvar.InputError, match="1,000 classes a probability on each of 200,000 test rows"):
        biasvar.decompose("DummyClassifier", np.linspace(0, 1, 200_000), np.arange(200_000) % 1000)


def test_to_frame_is_the_table_that_show_prints(cli):
    models = {"line": {}, "tree": {"estimator": "DecisionTreeRegressor", "axes": {"max_depth": [1, 2]}}}
    for store, ds in (
        ("a.zarr", biasvar.decompose(models, X, Y, store="a.zarr", **FEW)),
        ("b.zarr", biasvar.run(study(), store="b.zarr")),
    ):
        printed = pd.read_csv(io.StringIO(cli("show", store, "--csv").out))
        pd.testing.assert_frame_equal(biasvar.to_frame(ds), printed, check_dtype=False)
        one = ds.isel(dict.fromkeys(ds.expected_error.dims, 0))
        assert biasvar.to_frame(one).expected_error.tolist() == [one.expected_error]
