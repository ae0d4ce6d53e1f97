import csv

import numpy as np
import pandas as pd
import pytest
import scipy.io.arff
import scipy.sparse
from numpy.testing import assert_array_equal
from table_samples import assert_same, load

from rarewood.errors import RarewoodError
from rarewood.tables.batch import Coded
from rarewood.tables.opening import open_table
from rarewood.tables.writing import record_batch, write_records, write_table

ENDINGS = ["csv", "tsv", "csv.gz", "tsv.zst", "csv.bz2", "arff", "arff.gz", "parquet"]
AWKWARD = [
    "a,b",
    'say "hi"',
    "it's",
    "two\nlines",
    "=1+1",
    "@x",
    "50% {x}",
    "back\\slash",
    "# 1",
    "é",
]


@pytest.mark.parametrize("ending", ENDINGS)
def test_a_table_reads_back_the_same(ending, tmp_path, small_chunks):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "name": [f"{AWKWARD[i % 10]}{i}" for i in range(600)],
            "chain": rng.choice(["1abc A", "-x"], 600),
            "weight": rng.random(600).astype(np.float32),
            "=mass, dry": np.where(rng.random(600) < 0.1, np.nan, rng.normal(size=600) * 1e9),
            "many": [f"v{i % 300}" for i in range(600)],
            "awkward": rng.choice(np.array([*AWKWARD, None]), 600),
            "class": rng.choice(np.array(["-1", "+1", None]), 600),
        }
    )
    frame.to_parquet(tmp_path / "in.parquet", row_group_size=250)
    roles = {"id": "name", "group": "chain", "weight": "weight"}
    source = load(tmp_path / "in.parquet", **roles)
    path = tmp_path / f"out.{ending}"
    assert write_table(path, source.table.layout, source.batches * 2) == 1200
    source.batches *= 2
    found = load(path, **({} if ending == "parquet" else roles))
    assert found.schema == source.schema
    assert_same(found, source)
    assert found.ids == source.ids
    assert found.cells("many") == frame["many"].tolist() * 2
    for field in ("groups", "weights"):
        assert_array_equal(found.joined(field), source.joined(field))


@pytest.mark.parametrize("ending", ["csv", "arff", "parquet"])
def test_sparse_multi_label_data_reads_back(ending, tmp_path):
    source = load(scipy.sparse.eye(5, 4), np.eye(5, 3, dtype=int))
    write_table(tmp_path / f"a.{ending}", source.table.layout, source.batches)
    assert_same(load(tmp_path / f"a.{ending}"), source)


def test_scipy_reads_our_arff(tmp_path):
    table = open_table(pd.DataFrame({"x": [0.1, None], "k": ["a", "b"]}), [1, 0])
    write_table(tmp_path / "a.arff", table.layout, table.batches())
    rows, _ = scipy.io.arff.loadarff(tmp_path / "a.arff")
    assert_array_equal(rows["x"], [0.1, np.nan])
    assert (rows["k"].tolist(), rows["class"].tolist()) == ([b"a", b"b"], [b"1", b"0"])


def test_formulas_stay_text_and_signed_labels_stay_numbers(tmp_path):
    texts = ["=SUM(A1)", "+cmd|x", "-2+3", "@x", " =1", "-1", "+1", "-", "1e-3"]
    columns = {"=id": texts, "prediction": Coded(np.arange(9), texts), "p": np.full(9, -0.5)}
    write_records(tmp_path / "a.csv", [record_batch(columns)])
    header, *rows = csv.reader((tmp_path / "a.csv").read_text().splitlines())
    safe = [f"'{text}" for text in texts[:5]] + texts[5:]
    assert header == ["'=id", "prediction", "p"]
    assert rows == [[text, text, "-0.5"] for text in safe]


def test_records_go_to_standard_output(capfd):
    rows = record_batch({"row": np.arange(2), "prediction": Coded(np.array([1, 0]), (False, True))})
    assert write_records(None, [rows, rows]) == 4
    assert capfd.readouterr().out == "row,prediction\n" + "0,True\n1,False\n" * 2


@pytest.mark.parametrize("ending", ["csv", "arff", "parquet"])
def test_a_failure_leaves_the_older_output_whole(ending, write, tmp_path):
    def records():
        yield record_batch({"x": np.arange(3)})
        raise RarewoodError("bad row")

    path = write("older", f"a.{ending}")
    with pytest.raises(RarewoodError, match="bad row"):
        write_records(path, records())
    assert [file.read_text() for file in tmp_path.iterdir()] == ["older"]


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("a.xlsx", "in which format"),
        ("a.parquet.gz", "in which format"),
        ("no/a.csv", "there is no folder"),
    ],
)
def test_bad_destinations_are_refused(name, message, tmp_path):
    with pytest.raises(RarewoodError, match=message):
        write_records(tmp_path / name, [record_batch({"x": np.arange(3)})])
