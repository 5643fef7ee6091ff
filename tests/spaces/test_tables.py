import io

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from skactive import Categorical, Discrete, Real, Space
from skactive.spaces.sampling import grid_unit
from skactive.spaces.tables import widen_levels

SPACE = Space({"t": (20, 120), "solvent": ["THF", "DMF"]})
COLUMNS = {"notes": ["ok", "late"], "solvent": ["DMF", "THF"], "t": [30, 70]}


@pytest.mark.parametrize(
    "table",
    [
        COLUMNS,
        pd.DataFrame(COLUMNS, index=["x", "y"]),
        pd.DataFrame(COLUMNS).astype({"solvent": "category", "t": "Int64"}),
        pd.DataFrame(COLUMNS).astype(str),
        pl.DataFrame(COLUMNS),
        pd.DataFrame(COLUMNS).to_dict("records"),
        [[30, "DMF"], [70, "THF"]],
        pd.DataFrame([[30, "DMF"], [70, "THF"]]),
    ],
)
def test_any_container_and_column_order(table):
    assert_array_equal(SPACE.read(table), [[30, 1], [70, 0]])


@pytest.mark.parametrize(
    ("column", "cell", "message"),
    [
        ("solvent", "thf ", "Column 'solvent' holds 'thf ' in row 1; the space has 'THF', 'DMF'."),
        ("solvent", None, "Column 'solvent' holds no value .* in row 1"),
        ("t", "1,5", "Column 't' holds '1,5' in row 1"),
        ("t", "n/a", "Column 't' holds 'n/a' in row 1"),
        ("t", np.inf, "Column 't' holds inf in row 1"),
        ("t", np.nan, "Column 't' holds no value .* in row 1"),
    ],
)
def test_errors_name_column_row_and_value(column, cell, message):
    with pytest.raises(ValueError, match=message):
        SPACE.read(pd.DataFrame(COLUMNS | {column: [COLUMNS[column][0], cell]}))


def test_errors_about_whole_columns():
    with pytest.raises(ValueError, match="no column 't'; it has 'T', 'solvent'"):
        SPACE.read({"T": [1], "solvent": ["THF"]})
    with pytest.raises(ValueError, match="3 unnamed columns, but the space has 2"):
        SPACE.read(np.zeros((1, 3)))
    with pytest.raises(ValueError, match=r"row 0 \(index 'A7'\)"):
        SPACE.read(pd.DataFrame({"t": ["x"], "solvent": ["THF"]}, index=["A7"]))


def test_past_runs_may_lie_outside_the_bounds():
    space = Space({"t": (20, 120), "n": range(2, 8, 2), "dose": Real(1, 100, log=True)})
    unit = space.encode({"t": [170, 20], "n": [3, 10], "dose": [1000, 0]})
    assert_allclose(unit, [[1.5, 0.25, 1.5], [0, 2, -1]])
    assert not space.is_feasible(unit).any()


@pytest.mark.parametrize(
    "levels",
    [
        ["None", "PPh3"],
        [None, "l2"],
        [None, 3, 10],
        [True, False],
        [True, False, None],
        ["auto", True, 0.1, 2],
        ["1", "2", "03"],
        ["NA", "EU"],
        [(10,), (10, 10)],
        [{0: 1}, "balanced"],
        Categorical([7, 3]),
        Real(0.1, 0.9, step=0.1),
        [1 / 3, 2 / 3],
    ],
    ids=str,
)
def test_tables_come_back_from_csv(levels):
    space = Space({"x": levels, "other": [1]})
    saved = space.grid().to_csv(index=False)
    for read in (pd.read_csv(io.StringIO(saved)), pl.read_csv(io.StringIO(saved))):
        assert_array_equal(
            space.encode(read),
            grid_unit(
                space,
            ),
        )


def test_an_ambiguous_cell_is_refused():
    with pytest.raises(ValueError, match="could be any of the levels 'None', 'NA'"):
        Space({"x": ["None", "NA"]}).read({"x": [np.nan]})


def test_other_levels():
    table = {"t": [1, 2], "solvent": ["water", "DMF"]}
    assert_array_equal(SPACE.read(table, unknown="other")[:, 1], [-1, 1])
    solvent = SPACE.factors["solvent"]
    assert list(widen_levels(pd.Series(table["solvent"]), solvent).levels) == [
        "THF",
        "DMF",
        "water",
    ]
    with pytest.raises(ValueError, match="'dmf' in row 0"):
        widen_levels(pd.Series(["dmf"], name="solvent"), solvent)


def test_space_from_a_table():
    table = pd.DataFrame(
        {
            "t": [3, 1, 2],
            "rate": [1e-4, 1e-2, 1],
            "fixed": 5.0,
            "on": [True, False, True],
            "ligand": ["b", None, "a"],
            "machine": pd.Categorical([2, 1, 2]),
        }
    )
    expected = {
        "t": Real(1, 3),
        "rate": Real(1e-4, 1, log=True),
        "fixed": Discrete([5]),
        "on": Categorical([False, True]),
        "ligand": Categorical([None, "a", "b"]),
        "machine": Categorical([1, 2]),
    }
    assert Space.from_table(table).factors == expected
    assert Space.from_table(table[::-1]).factors == expected
    assert Space.from_table(np.eye(2)).names == ["x0", "x1"]


def test_a_stray_text_does_not_turn_numbers_into_levels():
    with pytest.raises(ValueError, match="Column 't' holds '1,5' in row 2"):
        Space.from_table({"t": ["1.0", "2.0", "1,5"]})


def test_booleans_saved_as_numbers():
    assert_array_equal(Space({"stir": [True, False]}).read({"stir": [0, 1.0]})[:, 0], [1, 0])
