import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse
from numpy.testing import assert_array_equal
from table_samples import assert_same, load

from rarewood.errors import RarewoodError
from rarewood.tables import memory
from rarewood.tables.batch import Slab
from rarewood.tables.opening import is_path, open_table

LARGEST = np.finfo(np.float32).max
X = np.arange(120).reshape(40, 3) % 7
Y = np.arange(40) % 2
COLUMNS = {
    "mass": [1.5, None, 3.0, 1e300] * 10,
    "pair": ["AC", "NA", None, "AC"] * 10,
    "bound": [True, False] * 20,
    "kind": ["b", "a"] * 20,
}
FRAMES = {
    "pandas": pd.DataFrame,
    "categorical": lambda columns: pd.DataFrame(columns).astype({"pair": "category"}),
    "objects": lambda columns: pd.DataFrame(columns, dtype=object),
    "nullable": lambda columns: pd.DataFrame(columns).astype(
        {"mass": "Float64", "bound": "boolean"}
    ),
    "polars": pl.DataFrame,
    "lazy": pl.LazyFrame,
    "arrow": pa.table,
    "record batch": pa.record_batch,
}


@pytest.fixture(autouse=True)
def small_slabs(monkeypatch):
    monkeypatch.setattr(memory, "BATCH_CELLS", 16 * 16)


@pytest.mark.parametrize(
    "form",
    [
        np.asfortranarray,
        np.ndarray.tolist,
        lambda X: X.astype(">f4"),
        lambda X: X.astype(np.float16),
        lambda X: X.astype(np.uint8),
        lambda X: X.astype(object),
        scipy.sparse.csr_matrix,
        scipy.sparse.coo_array,
        scipy.sparse.csc_array,
        pd.DataFrame,
    ],
)
def test_every_form_of_a_matrix_gives_its_values(form):
    found = load(form(X), Y)
    assert len(found.batches) == 3
    assert found.X.dtype == np.float32
    assert_array_equal(found.X, X)
    assert found.labels == Y.tolist()
    assert not found.schema.named


def test_float32_is_viewed_and_sparse_stays_sparse():
    values = X.astype(np.float32)
    assert all(np.shares_memory(batch.X, values) for batch in open_table(values).batches())
    assert all(b.X.format == "csr" for b in open_table(scipy.sparse.coo_array(X)).batches())


def test_repeated_sparse_entries_add_up_without_changing_the_input():
    matrix = scipy.sparse.csr_array(([1.0, 2.0, 4.0], [1, 0, 1], [0, 3]), (1, 2))
    assert load(matrix).X.tolist() == [[2, 5]]
    assert matrix.data.tolist() == [1, 2, 4]


@pytest.mark.parametrize("form", [np.array, scipy.sparse.csr_array, pd.DataFrame])
def test_overflow_and_infinity_are_clipped(form):
    found = load(form(np.array([[1e300, -np.inf, np.nan, 1]])))
    assert_array_equal(found.X, [[LARGEST, -LARGEST, np.nan, 1]])


def test_masked_cells_are_missing():
    assert_array_equal(load(np.ma.masked_equal([[1, 2]], 2)).X, [[1, np.nan]])


@pytest.mark.parametrize("form", [np.array, scipy.sparse.csr_array, pd.DataFrame, pl.DataFrame])
def test_a_slab_pickles_and_reads_only_its_own_rows(form):
    values = np.random.default_rng(0).random((4000, 3))
    slab = open_table(form(values), np.arange(4000) % 2, groups=np.arange(4000)).parts[5]
    assert isinstance(slab, Slab)
    assert len(pickle.dumps(slab)) < 4000
    batch = pickle.loads(pickle.dumps(slab)).read(np.array([1, 4]))
    found = batch.X if isinstance(batch.X, np.ndarray) else batch.X.toarray()
    assert_array_equal(found, values[[81, 84]].astype(np.float32))
    assert batch.groups.tolist() == [81, 84]
    assert slab.tally().labels == {0: {0: 8, 1: 8}}


@pytest.mark.parametrize("form", FRAMES.values(), ids=FRAMES)
def test_frames_keep_names_levels_and_missing_values(form):
    found = load(form(COLUMNS), "kind")
    assert found.schema.names == ("mass", "pair", "bound")
    assert found.schema.levels == (("AC", "NA"),)
    assert_array_equal(found.X[:4], [[1.5, 0, 1], [np.nan, 1, 0], [3, np.nan, 1], [LARGEST, 0, 0]])
    assert found.labels == COLUMNS["kind"]


@pytest.mark.parametrize("form", [pd.DataFrame, pl.DataFrame])
def test_a_frame_is_matched_to_a_model_by_name(form):
    trained = load(form(COLUMNS), "kind")
    new = {"extra": [0, 0], "BOUND": [0, 1], "pair": ["NA", "WW"], "mass": [2, 3]}
    assert_array_equal(load(form(new), schema=trained.schema).X, [[2, 1, 0], [3, np.nan, 1]])
    with pytest.raises(RarewoodError, match=r"lacks the model's column\(s\) 'mass'"):
        load(form({"pair": ["AC"], "bound": [1]}), schema=trained.schema)
    with pytest.raises(RarewoodError, match="column 'mass' holds 'heavy'"):
        load(form(new | {"mass": ["1", "heavy"]}), schema=trained.schema)


def test_a_frame_with_a_spare_column_is_not_matched_by_position():
    frame = pd.DataFrame(np.c_[X, Y], columns=list("abcd"))
    assert_array_equal(load(frame[list("abc")], schema=load(X, Y).schema).X, X)
    with pytest.raises(RarewoodError, match="X has 4 features"):
        load(frame, schema=load(X, Y).schema)


def test_identifiers_and_dates_keep_their_place_in_a_frame_but_hold_nothing():
    frame = pd.DataFrame({"name": [f"p{i}" for i in range(40)], "gene_id": range(40), "x": Y})
    frame["day"] = pd.date_range("2020-01-01", periods=40)
    found = load(frame, Y)
    assert found.schema.names == ("name", "gene_id", "x", "day")
    assert "'name', 'gene_id': unique identifiers" in found.notes
    assert "'day': dates" in found.notes
    assert np.isnan(found.X[:, [0, 1, 3]]).all()
    assert_same(load(frame, Y, schema=found.schema), found)


def test_roles_are_taken_from_a_frames_columns():
    frame = pd.DataFrame({"n": list("abc"), "g": [7, 7, 8], "w": [1, 2, 0], "x": [5, 6, 5]})
    frame["y"] = pd.array([3, None, 11], "Int64")
    found = load(frame, "y", groups="g", weights="w", id="n", nominal="x")
    assert (found.schema.names, found.schema.levels) == (("x",), (("5", "6"),))
    assert (found.labels, found.ids) == ([3, None, 11], ["a", "b", "c"])
    assert found.joined("groups").tolist() == [7, 7, 8]
    assert found.joined("weights").tolist() == [1, 2, 0]


def test_text_in_an_object_array_is_nominal_and_numbers_can_be():
    mixed = load([[1, "H"], [None, "E"], [2.5, None]])
    assert_array_equal(mixed.X, [[1, 1], [np.nan, 0], [2.5, np.nan]])
    coded = load(np.array([[0.5, 7], [1, np.nan], [2, 3]]), nominal=[1])
    assert coded.cells("x1") == ["7", None, "3"]


@pytest.mark.parametrize(
    "pair", [(3, 11), (-1.0, 1.0), ("A", "a"), ("1", "1.0"), (False, True), (-(10**12), 5)]
)
@pytest.mark.parametrize("form", [list, np.array, pd.Series, lambda y: np.array(y, object)])
def test_labels_come_back_as_given(pair, form):
    found = load(X, form([pair[k] for k in Y]))
    assert [(c, type(c)) for c in found.schema.classes[0]] == [(c, type(c)) for c in pair]
    assert_array_equal(found.y[:, 0], Y)


def test_a_matrix_of_indicators_is_multi_label():
    labels = pd.DataFrame({"binds": Y, "folds": 1 - Y})
    assert load(X, labels).schema.targets == ("binds", "folds")
    assert_array_equal(load(X, scipy.sparse.csr_array(labels.to_numpy())).y, labels)
    assert load(X, Y[:, None]).y.shape == (40, 1)


def test_groups_may_be_any_values():
    numbers = load(X, Y, groups=X[:, 0]).joined("groups")
    for same in (X[:, 0].astype(float), X[:, 0].astype(str), X[:, 0].tolist()):
        assert_array_equal(load(X, Y, groups=same).joined("groups"), numbers)
    odd = load(X[:4], groups=np.array(["a", None, np.nan, "a"], object)).joined("groups")
    assert odd[0] == odd[3] != odd[1] == odd[2]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"source": X[:, 0]}, "Reshape your data"),
        ({"source": X[:0]}, r"0 sample\(s\)"),
        ({"source": X[:, :0]}, r"0 feature\(s\) \(shape=\(40, 0\)\) while a minimum of 1"),
        ({"source": X + 1j}, "Complex data not supported"),
        ({"source": [[1, 2], [3]]}, "differ in length"),
        ({"source": pd.DataFrame(X, columns=list("aab"))}, "more than one column is named 'a'"),
        ({"y": Y[1:]}, "inconsistent numbers of samples"),
        ({"y": np.where(Y, np.nan, 0)}, "Input y contains NaN"),
        ({"y": ["a", np.nan] * 20}, "Input y contains NaN"),
        ({"y": Y / 3}, "Unknown label type: continuous"),
        ({"y": np.where(Y, np.inf, 0)}, "Unknown label type"),
        ({"y": [1, "a"] * 20}, "int and str"),
        ({"y": X}, "a 0/1 column for each label"),
        ({"y": "class"}, "an array has no column 'class'"),
        ({"groups": Y[1:]}, "groups has 39"),
        ({"weights": -Y}, "Negative values"),
        ({"weights": 0 * Y}, "weight is zero"),
        ({"weights": X}, "1d array"),
        ({"weights": np.full(40, np.nan)}, "NaN or infinity"),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises(RarewoodError, match=message):
        open_table(**{"source": X} | arguments)


def test_wrong_width_and_odd_cells_are_reported_as_scikit_learn_does():
    with pytest.raises(ValueError, match=r"X has 2 features, but \w+ is expecting 3 features"):
        open_table(X[:, :2], schema=load(X, Y).schema)
    cells = X.astype(object)
    cells[0, 0] = {"foo": "bar"}
    with pytest.raises(TypeError, match=r"argument must be .* string.* number"):
        open_table(cells, Y)


def test_is_path(tmp_path):
    assert all(map(is_path, ["a.csv", tmp_path, [tmp_path, "b*.csv"]]))
    assert not any(map(is_path, [X, [[1]], [], None]))


def test_arrays_need_no_arrow_and_files_no_pandas(write, tmp_path):
    path = write("id,x,k,y\nr1,1,a,p\nr2,,b,n\n")
    script = f"""
import sys, numpy
from rarewood.tables.opening import open_table
list(open_table(numpy.eye(3), [0, 1, 1]).batches())
assert not {{"pyarrow", "narwhals", "scipy"}} & set(sys.modules)
from rarewood.tables.writing import write_table
path = {str(path)!r}
for ending in ("parquet", "arff", "csv", "tsv"):
    table = open_table(path)
    path = {str(tmp_path / "out.")!r} + ending
    write_table(path, table.layout, table.batches())
assert not {{"pandas", "narwhals", "scipy.sparse", "sklearn"}} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)
