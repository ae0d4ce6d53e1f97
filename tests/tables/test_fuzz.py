"""The parsers give the right rows, or a `RarewoodError`, and nothing else."""

import csv
import io
import os
from contextlib import suppress
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st
from table_samples import load

from rarewood.errors import RarewoodError
from rarewood.tables.formats.textfile import TextFile
from rarewood.tables.spelling import level_text
from rarewood.tables.writing import write_table

fuzz = settings(
    max_examples=int(os.environ.get("FUZZ_EXAMPLES", "30")),
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)

ARFF = (
    "@relation 'r: -C -1'\n@attribute 'a b' real\n@attribute k {x,'y z'}\n"
    "@attribute s string\n@attribute c {p,n}\n@data\n"
)
SEEDS = {
    "a.csv": 'Title\nid,a,k,c\nr1,1.5,"x,1",p\nr2,,y,n\nr3,2,"y\nz",p\n',
    "b.csv": "a;k;c\r\n1,5;x;1\r\n;;\r\n2;y;0\r\n",
    "c.data": '1  "x y" p\n2  z     n\n3  z     n\n',
    "a.arff": ARFF + "1,x,'t',p\n?,'y z',\"u\",n,{2}\n% c\n",
    "b.arff": ARFF + "{0 1,3 n}\n{1 'y z',2 t}\n{}\n",
    "a.dat": "@relation r\n@attribute a real [0,1]\n@attribute c {p, n}\n@inputs a\n@outputs c\n"
    "@data\n0.5, p\n<null>, n\n",
    "a.svm": "+1 qid:1 1:0.5 3:1\n-1 qid:2 2:1e3 # c\n",
}
PIECES = [*"\n\r\t ,;|\"'\\{}%#@:?-.019ae\0\x0b\xa0\ufeff\u0663", "1e999", "nan", "@data\n", "", ""]
edits = st.lists(
    st.tuples(st.integers(0, 999), st.integers(0, 6), st.sampled_from(PIECES)),
    min_size=1,
    max_size=5,
)
awkward = st.text("ab ,\"'\n\\%{=#", max_size=5)


@pytest.mark.parametrize("name", SEEDS)
@fuzz
@given(edits=edits, kept=st.integers(0, 600))
def test_damaged_files_are_read_or_refused(name, edits, kept, write):
    text = SEEDS[name]
    schema = load(write(text, name)).schema
    for place, n_removed, piece in edits:
        at = place % (len(text) + 1)
        text = text[:at] + piece + text[at + n_removed // 3 * n_removed :]
    path = write(text.encode()[: 600 - kept], name)
    for options in ({}, {"schema": schema, "labelled": True}):
        with suppress(RarewoodError):
            found = load(path, **options)
            assert found.X.shape == (len(found.y), len(found.schema.names))
            assert not np.isinf(found.X).any()


@fuzz
@given(rows=st.lists(st.tuples(awkward, awkward), min_size=1, max_size=8), size=st.integers(1, 20))
def test_any_cut_falls_between_records(rows, size, write):
    records = []
    for row in rows:
        csv.writer(record := io.StringIO(), lineterminator="\n").writerow(row)
        records.append(record.getvalue().encode())
    data = b"".join(records)
    starts = np.cumsum([0, *map(len, records)])
    file = TextFile(str(write(data)), delimiter=b",")
    for offset in range(len(data)):
        assert file.record_start(offset, 0) == starts[np.searchsorted(starts, offset)]
    chunks = list(file.chunks(0, None, size))
    assert b"".join(chunk for _, chunk in chunks) == data
    assert {offset for offset, _ in chunks} <= set(starts)
    assert all(a + len(chunk) == b for (a, chunk), (b, _) in pairwise(chunks))


@pytest.mark.parametrize("ending", ["csv", "arff"])
@fuzz
@given(cells=st.lists(awkward, min_size=3, max_size=30))
@example(cells=["", "", "' ="])
def test_any_text_survives_writing_and_cutting(ending, cells, tmp_path, small_chunks):
    source = load([[cell, -i] for i, cell in enumerate(cells)], ["p"] * len(cells), nominal=[0])
    write_table(tmp_path / f"a.{ending}", source.table.layout, source.batches)
    found = load(tmp_path / f"a.{ending}", nominal=[0])
    assert found.cells("x0") == [level_text(cell) or None for cell in cells]
    assert (-found.X[:, 1]).tolist() == list(range(len(cells)))
