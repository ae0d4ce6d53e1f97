"""The scanner agrees with Python's and Arrow's parsers, and with the careful way of reading."""

import io
import random
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pytest
from table_samples import load

from rarewood.errors import RarewoodError
from rarewood.tables.formats import fields
from rarewood.tables.formats.scanning import byte_meanings, scan


def scanned(cells, is_text=False):
    data = "\n".join(cells).encode()
    return scan(data, byte_meanings(",", ".", '"'), np.zeros(1, np.int32), np.array([is_text]))


def test_numbers_have_the_bits_that_python_and_arrow_give():
    rng = np.random.default_rng(0)
    values = rng.normal(size=4000) * 10.0 ** rng.integers(-50, 45, 4000)
    values = [*values.tolist(), *rng.normal(size=4000).tolist()]
    cells = [form % value for form in ("%r", "%.18e", "%.3f", "%G", "%.30f") for value in values]
    cells += [
        "0",
        "-0",
        "1.",
        ".5",
        "007",
        "1e5",
        "1E+05",
        "16777217",
        "-16777219.0",
        "1e-200",
        "9" * 40,
    ]
    found = scanned(cells)
    assert len(found.words) < len(cells) / 1000
    arrow = pa.csv.read_csv(io.BytesIO("\n".join(["x", *cells]).encode()))["x"].to_numpy()
    with np.errstate(over="ignore"):
        ours = found.matrix(1, np.float32([float(word) for word in found.words.to_pylist()]))
        for theirs in (arrow, list(map(float, cells))):
            np.testing.assert_array_equal(ours[:, 0].view("u4"), np.float32(theirs).view("u4"))


def test_numbers_that_are_hard_to_round_and_near_misses_are_left_as_words():
    low = np.random.default_rng(0).normal(size=300).astype(np.float32)
    pairs = zip(low.tolist(), np.nextafter(low, np.float32(np.inf)).tolist(), strict=True)
    cells = [f"{(Decimal(a) + Decimal(b)) / 2:.20e}" for a, b in pairs]
    cells += ["1e999", "1e", "1e+", "e5", "-", ".", "-.e1", "1.2.3", "1 2", "0x10", "1_0", "--1"]
    assert scanned(cells).words.to_pylist() == cells


def test_each_column_keeps_each_word_once_however_many_there_are():
    rows = [[f"w{i % 700}", f"w{i % 3}", f"w{i}", f"é{i}"] for i in range(2000)]
    data = "".join(",".join(row) + "\n" for row in rows).encode()
    found = scan(data, byte_meanings(",", ".", '"'), np.arange(4, dtype="i4"), np.ones(4, bool))
    assert np.bincount(found.owners).tolist() == [700, 3, 2000, 2000]
    words = np.array(found.words.to_pylist())
    assert np.transpose([words[found.word_numbers(k)] for k in range(4)]).tolist() == rows


NUMBERS = ["1", "-2.5", "1e3", " 4 ", "?", "NA", "inf", "1e60", "+7", '"8"', "' 9'", "", "TRUE"]
WORDS = ["a", "b c", " a\t", "?", '"a"', ' "x,y" ', "'x,y'", "é", "1", '""', '"p\nq"', "it's"]
IRREGULAR = ["", ",,", "% c", "# c", "1,a", "1,a,p,p", "z,a,p", '1,"a,p', "1,a,p % c", "  "]
HEADERS = {
    "a.csv": "x,k,y\n" + "0.5,a,p\n" * 9,
    "a.arff": "@relation r\n@attribute x real\n@attribute k string\n@attribute y {p,n}\n@data\n",
}


@pytest.mark.parametrize("name", HEADERS)
def test_scanning_changes_no_result_and_no_message(name, write, monkeypatch):
    def outcome(path):
        try:
            found = load(path, nominal="k")
            return str(found.X[:, 0]), found.cells("k"), found.labels
        except RarewoodError as error:
            return str(error)

    rng, n_read = random.Random(0), 0
    for _ in range(150):
        rows = [f"{rng.choice(NUMBERS)},{rng.choice(WORDS)},{rng.choice('pn')}" for _ in range(3)]
        if rng.random() < 0.4:
            rows.insert(rng.randrange(4), rng.choice(IRREGULAR))
        end = rng.choice(["\n", "\r\n"])
        path = write(HEADERS[name] + end.join(rows) + end, name)
        with monkeypatch.context() as patch:
            patch.setattr(fields, "scan", lambda *_: None)
            careful = outcome(path)
        assert outcome(path) == careful
        n_read += not isinstance(careful, str)
    assert n_read > 40
