import numpy as np
import pytest
import scipy.sparse
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from samples import mixed_frame, noise, view_of

from rarewood.hashing import row_hashes
from rarewood.jobs.runner import Runner
from rarewood.scoring.folds import Folds
from rarewood.store import ingest
from rarewood.store.binning import Binning
from rarewood.store.staging import Allowance, stage
from rarewood.store.view import Windows
from rarewood.tables.batch import Batch, dense_rows

QUICK = settings(max_examples=60, deadline=None, derandomize=True, database=None)


def bins_of(binning, X):
    out = np.empty(X.shape, np.uint8)
    for rows, run in dense_rows(X):
        binning.encode(run, out, np.arange(len(X))[rows])
    return out


def assert_bins_are_a_plain_search(sample, X):
    binning = Binning.fit(sample, np.zeros(X.shape[1], np.int64), Runner(1))
    for j, found in enumerate(bins_of(binning, X).T):
        edges = binning.edges[binning.starts[j] + 1 : binning.starts[j + 1] - 1]
        assert (edges[1:] > edges[:-1]).all()
        expected = np.where(np.isnan(X[:, j]), 0, 1 + np.searchsorted(edges, X[:, j]))
        np.testing.assert_array_equal(found, expected)


@QUICK
@given(arrays(np.float32, (80, 2), elements=st.floats(width=32)))
def test_bins_of_any_floats(X):
    assert_bins_are_a_plain_search(X[:40], X)


def test_bins_of_skewed_and_tied_columns():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(5000, 4))
    X = np.c_[X, np.exp(8 * X), X.round(), X * (X > 1.5), 1e6 + X].astype(np.float32)
    assert_bins_are_a_plain_search(X[:3000], X)


@pytest.mark.parametrize("offset", [0, -17, 2**24 - 20, 2**30])
def test_bins_of_whole_numbers(offset):
    """Ranges around the shortcut's limit, with gaps; some tiles hold fractions or missing cells."""
    rng = np.random.default_rng(0)
    spans = np.arange(1, 41)
    sample = (offset + rng.integers(0, spans, (60, 40))).astype(np.float32)
    X = (offset + rng.integers(-40, 80, (1000, 40))).astype(np.float32)
    X[rng.random(X.shape) < 0.002] += 0.75
    X[rng.random(X.shape) < 0.01] = np.nan
    assert_bins_are_a_plain_search(sample, X)


def test_a_file_that_fits_in_memory_needs_no_folder(tmp_path, monkeypatch):
    mixed_frame().to_csv(tmp_path / "a.csv", index=False)
    monkeypatch.delattr(Runner, "folder")
    assert view_of(tmp_path / "a.csv", "class").store.in_memory


def test_few_values_are_kept_exactly_and_many_resolve_the_tails():
    X = np.c_[np.arange(25_500) % 253, np.arange(25_500)].astype(np.float32)
    binning = Binning.fit(X, np.zeros(2, np.int64), Runner(1))
    bins = bins_of(binning, X)
    np.testing.assert_array_equal(binning.decode(bins, np.arange(len(X)))[:, 0], X[:, 0])
    assert np.bincount(bins[:, 1])[-3:].sum() < 20


def test_values_that_the_sample_missed_are_told_apart():
    binning = Binning.fit(np.zeros((9, 1), np.float32), np.zeros(1, np.int64), Runner(1))
    assert bins_of(binning, np.array([[-1], [0], [1e-9]], np.float32)).ravel().tolist() == [1, 2, 3]


@QUICK
@given(
    arrays(
        np.float32,
        st.tuples(st.integers(1, 9), st.integers(1, 19)),
        elements=st.sampled_from([0, 1, -127, 127, 128, -128, 0.5, np.nan, 2.0**100]),
    ),
    st.booleans(),
)
def test_staging_rounds_nothing(tmp_path_factory, X, in_memory):
    class Part:
        def batches(self):
            return [Batch(X), Batch(X[::-1])]

    folder = tmp_path_factory.mktemp("staged")
    slabs, _ = stage(Part(), "part", Allowance(10**6 * in_memory, lambda: folder))
    assert (folder / "part").exists() != in_memory
    np.testing.assert_array_equal(slabs[1].read().X, X[::-1])
    np.testing.assert_array_equal(slabs[0].read(np.array([len(X) - 1])).X, X[-1:])


def test_row_hashes_tell_rows_apart_and_nothing_else():
    X = np.unpackbits(np.arange(256, dtype=np.uint8)[:, None], axis=1).astype(np.float32)
    assert len(set(row_hashes(X))) == 256
    twins = np.array([[0.0, np.nan], [-0.0, -np.nan]], np.float32)
    assert len(set(row_hashes(twins))) == 1
    assert row_hashes(X[1:2])[0] == 8194409430736986696  # saved models depend on this value


@pytest.fixture(params=["memory", "disk"])
def stored(request, tmp_path, monkeypatch):
    """A view of five shards, too large to keep its raw values, and the table behind it."""
    monkeypatch.setattr(ingest, "_SAMPLE_ROWS", (500, 500))
    if request.param == "disk":
        monkeypatch.setattr(Runner, "shares_memory", False)
    frame = mixed_frame().sort_values("class", ignore_index=True)
    for k in range(5):
        frame[600 * k : 600 * (k + 1)].to_parquet(tmp_path / f"part-{k}.parquet", index=False)
    with Runner(2) as runner:
        view = view_of(tmp_path, "class", runner=runner, groups="protein")
        assert view.store.in_memory == (request.param == "memory")
        yield view, frame


def test_windows_hold_exactly_the_rows_with_their_keys(stored):
    view, frame = stored
    everything = view.sample(10**6)
    np.testing.assert_array_equal(everything.y, frame["class"] == "site")
    np.testing.assert_array_equal(
        everything.values()[:, 6][frame["count"] < 8], frame["count"][frame["count"] < 8]
    )
    for starts, widths in np.random.default_rng(0).random((10, 2, 2)):
        rows = view.gather(Windows.of(starts, widths**3), features=[6, 2])
        keys, y = everything.facts["key"] / 2**32, everything.y
        expected = np.flatnonzero((keys - starts[y]) % 1 < widths[y] ** 3)
        order = np.argsort(rows.number)
        np.testing.assert_array_equal(rows.number[order], expected)
        np.testing.assert_array_equal(
            rows.values()[order], everything.values()[expected][:, [6, 2]]
        )


def test_edges_cover_a_file_sorted_by_label(stored):
    view, frame = stored
    error = view.sample(10**6).values()[:, 0] - frame["f0"]
    assert abs(error[frame["class"] == "site"]).mean() < 0.05


def test_samples_stand_for_the_view_and_draws_differ(stored):
    view, _ = stored
    first, second = view.sample(300), view.sample(300, draw=1)
    np.testing.assert_allclose(np.bincount(first.y, first.share), view.counts)
    assert not set(first.number[first.y == 0]) & set(second.number[second.y == 0])


def test_folds_keep_groups_whole_and_share_the_rare_class(stored):
    view, frame = stored
    folds = Folds.of(view, 5)
    parts = [view.within(folds, k).sample(10**6) for k in range(5)]
    proteins = [set(frame["protein"][part.number]) for part in parts]
    assert sum(map(len, proteins)) == frame["protein"].nunique()
    assert np.ptp([part.y.sum() for part in parts]) <= 3
    assert view.without(folds, 0).n_rows == view.n_rows - len(parts[0])


def test_sparse_and_dense_tables_make_one_store():
    X, y = noise()
    X[X < 0.5] = 0
    dense, sparse = (view_of(each, y).sample(1000) for each in (X, scipy.sparse.csr_array(X)))
    np.testing.assert_array_equal(dense.bins[dense.positions], sparse.bins[sparse.positions])
    np.testing.assert_array_equal(dense.facts, sparse.facts)
    assert scipy.sparse.issparse(sparse.values(sparse=True))
