"""Arrays and data frames as tables, and tables as models take them."""

import datetime
import json
from dataclasses import asdict

import numpy as np
import pandas as pd
import polars as pl
import pytest
import statsmodels.formula.api as smf

import biasvar
from biasvar.data.encoding import as_frame, indicators
from biasvar.data.table import Column
from biasvar.data.tables.arrays import from_arrays, inputs_like
from biasvar.data.tables.read import read_table
from biasvar.data.tables.reading import Reading
from biasvar.errors import BiasvarWarning, InputError

pytestmark = pytest.mark.filterwarnings("error")

Y = [1.0, 2.0, 4.0]
MOMENTS = pd.to_datetime(["2021-03-01 10:11:12.345", "1969-12-31 00:00:00.0", None])
TYPED = {
    "float": pd.Series([0.1, np.nan, 3]),
    "float32": pd.Series([0.1, 2, 3], dtype="float32"),
    "int": pd.Series([3, 1, 2]),
    "uint8": pd.Series([3, 1, 2], dtype="uint8"),
    "nullable int": pd.Series([3, None, 2], dtype="Int64"),
    "nullable float": pd.Series([0.5, None, 2], dtype="Float64"),
    "bool": pd.Series([True, False, True]),
    "nullable bool": pd.Series([True, None, False], dtype="boolean"),
    "text": pd.Series(["b ", "NA", None]),
    "object": pd.Series(["b", "a", np.nan], dtype=object),
    "string": pd.Series(["b", "a", None], dtype="string"),
    "category": pd.Series(pd.Categorical(["low", "high", None], ["low", "mid", "high"], ordered=True)),
    "date": pd.Series(MOMENTS),
    "nanoseconds": pd.Series(MOMENTS.as_unit("ns")),
    "zone": pd.Series(MOMENTS.tz_localize("Europe/Paris")),
    "offset": pd.Series(MOMENTS.tz_localize(datetime.timezone(datetime.timedelta(hours=2)))),
}


@pytest.mark.parametrize("kind", TYPED)
@pytest.mark.parametrize("route", ["arrays", "declared", "table"])
def test_a_frame_comes_back_with_its_names_and_types(kind, route):
    frame = pd.DataFrame({kind: TYPED[kind], "other": Y})
    if route == "table":
        table = read_table(frame.assign(y=Y), Reading("y", list(frame), missing="keep"))
    else:
        table = from_arrays(frame, Y, missing="keep", categorical=[kind] * (route == "declared"))
    stored = [Column(**json.loads(json.dumps(asdict(column)))) for column in table.columns]
    pd.testing.assert_frame_equal(as_frame(stored, table.x), frame, check_exact=True)
    np.testing.assert_array_equal(inputs_like(frame, table.columns, True, missing="keep"), table.x)


def test_new_fractions_are_not_cut_to_the_integers_of_the_first_rows():
    table = from_arrays(pd.DataFrame({"n": [1, 2, 3], "b": [True, False, True]}), Y)
    assert as_frame(table.columns, np.array([[2.5, 0.5]])).to_numpy().tolist() == [[2.5, 0.5]]


@pytest.mark.parametrize(
    ("x", "names", "named"),
    [
        ([1, 0, 1], ["x"], False),
        (np.array([["1"], ["0"], ["1.0"]]), ["x"], False),
        (np.ma.array([1, 0, 1]), ["x"], False),
        (pd.Series([True, False, True], name="a"), ["a"], True),
        (pd.DataFrame({"a": ["1", " 0", "1e0"]}), ["a"], True),
        (pd.DataFrame({"a": [1, "0", True]}), ["a"], True),
        (pd.DataFrame({"a": pd.array([1, 0, 1], "int32[pyarrow]")}), ["a"], True),
        (pd.DataFrame([1, 0, 1]), ["0"], True),
        (pl.DataFrame({"a": [True, False, True]}), ["a"], True),
        (pl.Series("a", [1, 0, 1]), ["a"], True),
    ],
)
def test_what_numpy_takes_as_numbers_stays_numbers(x, names, named):
    table = from_arrays(x, Y)
    assert (table.x.tolist(), table.names, table.named) == ([[1], [0], [1]], names, named)
    assert table.columns[0].kind == "number"


def test_numeric_categories_stay_numbers_with_a_warning():
    frame = pd.DataFrame({"cyl": pd.Categorical([8, 4, 6])})
    with pytest.warns(BiasvarWarning, match=r'categorical=\["cyl"\]'):
        table = from_arrays(frame, Y)
    assert table.x[:, 0].tolist() == [8, 4, 6]
    pd.testing.assert_frame_equal(as_frame(table.columns, table.x), frame)


@pytest.mark.parametrize(
    ("x", "options", "message"),
    [
        ([], {}, "x is empty"),
        (["a", "b", "c"], {}, "real numbers only"),
        ([1j, 2, 3], {}, "real numbers only"),
        (np.ones((3, 1, 1)), {}, "x has shape"),
        ([1, np.nan, 3], {}, 'x is nan in row 1, column 0.*missing="drop"'),
        (np.ma.array([1, 2, 3], mask=[0, 0, 1]), {}, "x is nan in row 2"),
        ([1, np.inf, 3], {"missing": "keep"}, "x is inf in row 1"),
        (pd.DataFrame({"a": [1, np.inf, 3]}), {}, "row 1, column a holds inf"),
        (pd.DataFrame({"a": pd.to_timedelta([1, 2, 3])}), {}, "column a has the type timedelta"),
        (pd.DataFrame({"a": ["1", "2", "x"]}), {}, "row 2, column a holds 'x'"),
        (pd.DataFrame({"a": [[1], [2], [1]]}), {}, "column a has the type list"),
        ([1, 2, 1e80], {}, "above 1e70"),
        ([1, 2], {}, "y has shape"),
        (Y, {"weights": [0, 0, 0]}, "nor all zero"),
        (Y, {"groups": [1, 2]}, "groups has shape"),
        (Y, {"groups": [1, None, 2]}, "groups is nan in row 1"),
        (Y, {"groups": "who"}, "no column 'who'"),
        (Y, {"order": ["a", "b", "c"]}, "gives no order"),
        (Y, {"categorical": [1]}, "no column 1"),
        (Y, {"missing": "skip"}, "refuse, drop, keep"),
        (Y, {"test": Y}, r"test=\(x, y\)"),
        (Y, {"test": ([[1, 2]], [1])}, "test x has 2 columns"),
    ],
)
def test_bad_arrays_are_refused(x, options, message):
    with pytest.raises(InputError, match=message):
        from_arrays(x, Y, **options)


def test_names_in_every_row_are_no_category():
    with pytest.raises(InputError, match="name has a different value in nearly every row"):
        from_arrays(pd.DataFrame({"name": [f"n{i}" for i in range(100)]}), range(100))


def test_the_callers_arrays_are_left_as_they_were():
    x = np.array([[5.0, 1], [3, 2], [5, 3]])
    table = from_arrays(x, Y, categorical=[0])
    assert (table.x[:, 0].tolist(), table.columns[0].levels, table.named) == ([1, 0, 1], (3, 5), False)
    assert inputs_like(x, table.columns, False)[:, 0].tolist() == [1, 0, 1]
    assert x[:, 0].tolist() == [5, 3, 5]


def test_polars_gives_the_table_that_pandas_gives():
    data = {
        "n": [1, None, 3],
        "site": ["b", "a", None],
        "day": [datetime.date(1970, 1, d) for d in (1, 2, 5)],
    }
    frame = pl.DataFrame(data).with_columns(kind=pl.Series(["u", "t", "u"], dtype=pl.Enum(["u", "t"])))
    expected = [[1, 1, 0, 1], [np.nan, 0, 1, 0], [3, np.nan, 4, 1]]
    for x in (frame, frame.lazy(), pd.DataFrame(data).assign(kind=["u", "t", "u"])):
        table = from_arrays(x, pl.Series(Y), missing="keep")
        np.testing.assert_array_equal(table.x, expected)
        assert [column.kind for column in table.columns] == ["number", "category", "date", "category"]
    table = read_table(frame.with_columns(y=pl.Series(Y)), Reading("y", frame.columns, missing="keep"))
    np.testing.assert_array_equal(table.x, expected)
    assert table.from_frame


@pytest.mark.parametrize("role", ["y", "weights", "groups", "order"])
def test_reordered_indexes_pair_by_position_with_a_warning(role):
    given = {"y": Y} | {role: pd.Series(Y)}
    with pytest.warns(BiasvarWarning, match=rf"{role}.loc\[x.index\].*{role}.to_numpy\(\)"):
        table = from_arrays(pd.DataFrame({"a": [1, 2, 3]})[::-1], **given)
    assert (table.x[:, 0].tolist(), table.y.tolist()) == ([3, 2, 1], Y)
    from_arrays(pd.DataFrame({"a": [1, 2, 3]}, index=[7, 8, 9]), **given)


def test_groups_and_order_may_be_named_and_reach_the_test_rows():
    x = pd.DataFrame({"who": ["c", "a", "b"], "t": [1, 2, 3], "site": ["w", "e", "w"]})
    test = pd.DataFrame({"site": ["c", "w"], "t": [4, 5], "who": ["d", "b"]})
    table = from_arrays(x, Y, weights=[0, 1, 2], groups="who", order="t", test=(test, [8, 9]))
    assert (table.names, table.columns[1].levels) == (["t", "site"], ("c", "e", "w"))
    assert table.x.tolist() == [[2, 1], [3, 2], [4, 0], [5, 2]]
    assert {name: values.tolist() for name, values in table.per_row.items()} == {
        "weights": [1, 2, 1, 1],
        "groups": [0, 1, 2, 1],
        "order": [2, 3, 4, 5],
        "is_test": [False, False, True, True],
    }


def test_test_rows_without_groups_or_order_are_new_and_last():
    table = from_arrays(Y, Y, groups=[5, 5, 2], order=[3, 9, 1], test=([1, 2], [1, 2]))
    assert (table.groups.tolist(), bool(table.order[3:].min() > 9)) == ([0, 0, 1, 2, 3], True)


def test_long_identifiers_stay_distinct_groups():
    assert from_arrays(Y, Y, groups=np.array([0, 1, 0]) + 2**60).groups.tolist() == [0, 1, 0]


def test_labels_become_a_category_on_request():
    table = from_arrays(Y, ["yes", "no", "yes"], labels=True, test=([1], ["maybe"]))
    assert (table.response.levels, table.y.tolist()) == (("maybe", "no", "yes"), [2, 1, 2, 0])
    assert from_arrays(Y, [True, False, True]).y.tolist() == [1, 0, 1]
    assert from_arrays(Y, [0, 1, 2], labels=True).response.kind == "number"
    with pytest.raises(InputError, match="y must hold real numbers"):
        from_arrays(Y, ["yes", "no", "yes"])


def test_dropped_rows_are_counted():
    with pytest.warns(BiasvarWarning, match="dropped 2 of 3"):
        table = from_arrays([1, None, 3], [1, 2, np.nan], missing="drop")
    assert (table.y.tolist(), table.dropped) == ([1], 2)


@pytest.mark.parametrize("named", [True, False])
def test_names_win_wherever_there_are_names(named):
    columns = (Column("x1"), Column("x2"))
    swapped = {"x2": [2], "x1": [1]}
    for x in (
        pd.DataFrame(swapped),
        pl.DataFrame(swapped),
        pd.Series({"x2": 2, "x1": 1}),
        [1, 2],
        pd.Series([1, 2]),
    ):
        assert inputs_like(x, columns, named).tolist() == [[1, 2]]
    with pytest.raises(InputError, match="no column 'x1'"):
        inputs_like(pd.DataFrame({"x2": [2], "b": [1]}), columns, named)


def test_a_model_fitted_on_arrays_takes_other_names_by_position():
    assert inputs_like(pd.DataFrame({"b": [1], "a": [2]}), (Column("x1"), Column("x2")), False).tolist() == [
        [1, 2]
    ]


def test_an_unknown_category_is_all_zeros():
    columns = (Column("site", "category", ("east", "north", "west")), Column("dose"))
    assert inputs_like(["west", 2], columns, True).tolist() == [[2, 2]]
    with pytest.warns(BiasvarWarning, match="has not seen.*south"):
        x = inputs_like([["south", 1], [None, 2], ["west", 3]], columns, True, missing="keep")
    encoding = indicators(columns)
    assert (encoding.names, encoding.category_of) == (("site=north", "site=west", "dose"), (0, 0, None))
    np.testing.assert_array_equal(encoding.apply(x[None]), [[[0, 0, 1], [np.nan, np.nan, 2], [0, 1, 3]]])
    assert indicators([Column("a"), Column("b", "date")]).apply(x) is x


def test_indicators_give_the_coefficients_of_statsmodels():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "site": rng.choice(["w", "e", "n"], 60),
            "zip": rng.choice([9, 10, 100], 60),
            "dose": rng.normal(size=60),
        }
    )
    y = rng.normal(size=60)
    table = from_arrays(frame, y, categorical=["zip"])
    model = biasvar.fit(indicators(table.columns).apply(table.x), table.y, degree=1)
    reference = smf.ols("y ~ site + C(zip) + dose", frame.assign(y=y)).fit()
    np.testing.assert_allclose([model.coef, model.coef_se], [reference.params, reference.bse])
