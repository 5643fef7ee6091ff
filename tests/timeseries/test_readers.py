import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from skactive import read_timeseries

TS = """# Two pumps
@problemName Pumps
@timeStamps false
@univariate true
@equalLength true
@seriesLength 3
@classLabel true 1 2
@data
0.5,?,1e1:2
-1,0,3:1
"""
LAYOUTS = {
    "ts": TS,
    "upper-case tags": TS.upper(),
    "times": TS.replace("Stamps false", "Stamps true").split("0.5")[0]
    + "(2020-01-01 10:00:00,0.5),(2020-01-01 11:00:00,?),(2020-01-01 12:00:00,10):2\n"
    + "(0,-1),(1,0),(2,3):1",
    "tabs": "2\t0.5\tNaN\t10\n1\t-1\t0\t3\n",
    "commas": "2,0.5,,10,\n1, -1, 0, 3\n",
    "quotes": '"2";"0.5";"";"10"\n"1";"-1";"0";"3"\n;;;\n',
    "spaces": "  2.0000000e+00  5.0e-01  NaN  1.0e+01\n  1.0000000e+00 -1.0  0.0  3.0\n",
}
SAVED = {
    "plain": lambda text: text,
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "bom": lambda text: "\ufeff" + text,
    "blank lines": lambda text: "\n" + text.replace("\n", "\n \n"),
}


@pytest.fixture
def read(tmp_path):
    def write_and_read(text, **options):
        (tmp_path / "series").write_bytes(text.encode())
        return read_timeseries(tmp_path / "series", **options)

    return write_and_read


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("saved", SAVED)
def test_layouts_as_people_save_them(read, layout, saved):
    X, y = read(SAVED[saved](LAYOUTS[layout]))
    assert_array_equal(X, [[0.5, np.nan, 10], [-1, 0, 3]])
    assert_array_equal(y, np.array([2, 1]), strict=True)


def test_channels_unequal_lengths_and_text_labels(read):
    X, y = read("@classLabel true Up Down\n@data\n1,2:3,4:Up\n5:6:Down")
    assert [x.tolist() for x in X] == [[[1, 2], [3, 4]], [[5], [6]]]
    assert y.tolist() == ["Up", "Down"]


def test_other_kinds_of_label(read):
    assert read("@targetLabel true\n@data\n1,2:0.25")[1].tolist() == [0.25]
    assert read("@classLabel false\n@data\n1,2:3,4")[1] is None
    assert read("007,1\n7,2")[1].tolist() == ["007", "7"]
    assert read("# a comment\n#1,1\n#2,2")[1].tolist() == ["#1", "#2"]


def test_decimal_commas_are_an_option(read):
    assert_array_equal(read("1;0,5;2\n", decimal=",")[0], [[0.5, 2]])
    with pytest.raises(ValueError, match=r"line 1: '1\.500' holds a point"):
        read("1;1.500;2\n", decimal=",")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (TS.replace("-1,0", "-1,zero"), "line 10: 'zero' is not a number"),
        (TS.replace("-1,0", "-1"), "line 10: 2 values, where @equalLength promises 3"),
        (TS.replace("3:1", "3:4"), "line 10: the label '4' is not listed"),
        (TS.replace("3:1", "3"), "line 10: expected values, a colon and a label"),
        (TS.replace("3:1", "3:1,2,3:1"), "line 10: 2 channels, where the file has 1"),
        (TS.replace("@data\n", ""), "line 8: expected a tag"),
        (TS.replace("Length 3", "Length three"), "line 6: .* needs a whole number"),
        (TS.split("0.5")[0], "line 8: the file ends"),
        ("@relation pumps\n@data\n1,2", "line 1: this is an ARFF file"),
        ("1,2,3\n\n1,2,3\n1,2", "line 4: 1 values, where most lines have 2"),
        ("1,2,3,4\n1,2,3\n1,2,3", "line 1: 3 values, where most lines have 2"),
        ("1,2\n1,inf", "line 2: 'inf' is not a finite number"),
        ("1,2\n,3", "line 2: the label is missing"),
        ("1;0,5", "line 1: '0,5' is not a number.*decimal=','"),
        ("Report,,\n1,2,3", "line 1: expected a label and values"),
        ("label,0,1,2,3,4\n1,7,5,3,1,9", "line 1: this names the columns"),
        ("0,1,2,3,4,5\n1,0.7,5,3,1,9", "line 1: this names the columns"),
        ("\n", "holds no series"),
    ],
)
def test_a_broken_file_gets_its_line_number(read, text, message):
    with pytest.raises(ValueError, match=message):
        read(text)


def test_archive_files(data_folder):
    paths = list((data_folder / "timeseries_files").glob("*_TRAIN*"))
    assert paths
    for path in paths:
        X, y = read_timeseries(path)
        with np.load(data_folder / "timeseries" / f"{path.name.split('_')[0]}.npz") as arrays:
            expected, labels = arrays["X_train"], arrays["y_train"]
        for x, padded in zip(X, expected, strict=True):
            assert_allclose(x[~np.isnan(x)], padded[~np.isnan(padded)], rtol=1e-4, atol=1e-4)
        assert len(set(zip(y, labels, strict=True))) == len(set(y)) == len(set(labels))


def read_text(text, folder):
    (folder / "file").write_text(text)
    return read_timeseries(folder / "file")


def test_declared_classes_decide_the_type_of_the_labels(tmp_path):
    assert read_text("@classLabel true 0 1 idle\n@data\n1,2:0\n3,4:1", tmp_path)[1].tolist() == [
        "0",
        "1",
    ]
    assert read_text("@classLabel true 0 1\n@data\n1,2:0\n3,4:1", tmp_path)[1].tolist() == [0, 1]


@pytest.mark.parametrize(("head", "end"), [("false", ":"), ("true a", ":a:")])
def test_a_trailing_colon_is_no_channel(head, end, tmp_path):
    X, _ = read_text(f"@classLabel {head}\n@data\n1,2:3,4{end}\n5,6:7,8{end}\n", tmp_path)
    assert X.tolist() == [[[1, 2], [3, 4]], [[5, 6], [7, 8]]]


@pytest.mark.parametrize("stamp", ["{}", "2024-01-01 {:02}:30:00"])
def test_points_are_sorted_by_their_stamps(stamp, tmp_path):
    channel = ",".join(f"({stamp.format(hour)},{hour})" for hour in (10, 2, 6))
    X, _ = read_text(
        f"@timeStamps true\n@classLabel true a\n@data\n{channel}:{channel}:a", tmp_path
    )
    assert X.tolist() == [[[2, 6, 10]] * 2]


def test_uneven_stamps_are_reported(tmp_path):
    with pytest.warns(UserWarning, match="uneven time stamps"):
        read_text("@timeStamps true\n@classLabel true a\n@data\n(1,5),(2,6),(9,7):a", tmp_path)


@pytest.mark.parametrize("header", ["state,0.0,0.5,1.0,1.5", "nm,400,402,404,406", "Label,1,2,4,8"])
@pytest.mark.parametrize("labels", ["121", "aba"])
def test_a_header_is_never_a_series(header, labels, tmp_path):
    with pytest.raises(ValueError, match="line 1: this names the columns"):
        read_text("\n".join([header, *(f"{label},5,3,8,1" for label in labels)]), tmp_path)
