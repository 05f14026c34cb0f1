"""A CSV gives the right values, or a message that names the cell at fault."""

import pytest

import wgpulab as wl
from wgpulab.formats.tensor_files import read_arrays

WANT = [[1234.5, -2.25], [3, 0.5]]


@pytest.fixture
def read(tmp_path):
    def read_text(text):
        (tmp_path / "x.csv").write_text(text, encoding="utf-8")
        return read_arrays(tmp_path / "x.csv")["x"].tolist()

    return read_text


@pytest.mark.parametrize(
    "text",
    [
        '"1234,5","-2,25"\n3,"0,5"\n',
        '"1,234.5",-2.25\n3,.5\n',
        "1.234,5;-2,25\n3;0,5\n",
        "1\u202f234,5;−2,25\n3;5,0E-01\n",
        "1'234.5;-2.25\n3;0.5\n",
        "a,b\n1234.5,-2.25\n3,0.5\n,\n",
        ",0,1\n0,1234.5,-2.25\n1,3.0,0.5\n",
        ",a,b\n7,1234.5,-2.25\n9,3.0,0.5\n",
        "name,a,b\nfirst,1234.5,-2.25\nsecond,3.0,0.5\n",
        '"a","b"\n"1",1234.5,-2.25\n"2",3.0,0.5\n',
        "Note: weights; run 3,,\n,,\n,left [m],right\n,1234.5,-2.25\n,3,0.5\n",
        "sep=;\n1234,5;-2,25;\n3;0,5;\n;;\n",
        "# saved (twice)...\n1234.5 -2.25\n#3 4\n  3   0.5\n",
        "| a | b |\n|---|--:|\n| 1234.5 | -2.25 |\n| 3 | 0.5 |\n",
        "        0     1\n0  1234.5 -2.25\n1     3.0  0.50\n",
    ],
)
def test_a_table_gives_its_values(text, read):
    assert read(text) == WANT


@pytest.mark.parametrize(
    ("text", "want"),
    [
        ("0,1,2\n3,4,5\n", [[0, 1, 2], [3, 4, 5]]),
        ("0,1\n1,0\n", [[0, 1], [1, 0]]),
        ("# values\n0,1\n1.5,2.5\n", [[0, 1], [1.5, 2.5]]),
        ("1\n\n2\n\n3\n", [[1], [2], [3]]),
        ("1\n# next\n2\n", [[1], [2]]),
        ("1\u00a02\n3\u00a04\n", [[1, 2], [3, 4]]),
        ("inf,1\n2,3\n", [[float("inf"), 1], [2, 3]]),
    ],
)
def test_values_are_not_taken_for_labels(text, want, read):
    assert read(text) == want


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1.5,2\n#DIV/0!,3\n4.5,5\n", "line 2, column 1, '#DIV/0!', is a spreadsheet's error"),
        ("1.5\n#N/A\n4.5\n", "line 2, column 1, '#N/A'"),
        ("#REF!,#REF!\n1,2\n", "line 1, column 1, '#REF!'"),
        ("1.5,2\n,\n4.5,5\n", "line 2 has only empty cells"),
        ('1.5\n""\n4.5\n', "line 2 has only empty cells"),
        ("1.5,\n4.5,5\n", "line 1, column 2, '', is empty"),
        ("a,b\n1.5,\n4.5,\n", "line 2, column 2, '', is empty"),
        ("a,b\n1.5,2.0\n,\n", "line 3 has only empty cells"),
        ("1.5\n2.5\n\n4.5\n", "line 3 is empty"),
        ("weight\n1,5\n2,25\n", "with a decimal comma"),
        ('1,2\n3,"4', "line 2 is not valid CSV"),
        ("NA,NA\n1,2\n", "line 1, column 1, 'NA', is missing"),
        ("0,1\n1.5,2.5\n3.5,4.5\n", "may be pandas' header"),
        ("0,1\n7,9\n3,4\n", "may be pandas' header"),
        ("0,1.5\n1,2.5\n", "may be pandas' index"),
        ("1,234;2\n3;4\n", "may be 1234 or 1.234"),
        ("1,5;2.25\n", "has a decimal comma"),
        ("1,05\n2,25\n", "the end of a number"),
        ("1,234.5,2\n7.5,3\n", "line 2 has 2 values, but line 1 has 3"),
        ("5%,6%\n1,2\n", "'5%', is not a number"),
    ],
)
def test_a_doubtful_table_names_the_cause(text, message, read):
    with pytest.raises(wl.Error, match=message):
        read(text)
