# mypy: disable-error-code="call-arg"
"""Cut each feature into at most 255 ranges, so that a cell takes one byte."""

from dataclasses import dataclass

import numpy as np

from rarewood.intrinsics import count_bits, first_not_below
from rarewood.jit import kernel
from rarewood.jobs.runner import Runner
from rarewood.tables.batch import Matrix
from rarewood.tables.limits import LARGEST

MAX_BINS = 256
_INNER_EDGES = MAX_BINS - 4  # beside the bins of missing values and of those outside the sample

# Quantiles that crowd toward both ends: a rare class often lives in a tail.
_QUANTILES = (1 - np.cos(np.pi * np.arange(1, _INNER_EDGES + 1) / (_INNER_EDGES + 1))) / 2
_LANES = 16  # edges that `first_not_below` compares at once
_TILE = 128
_CELLS_A_TASK = 1 << 19


@dataclass(frozen=True)
class Binning:
    """Bin b > 0 of feature j holds the values up to `edges[starts[j] + b]` and above the last.

    Bin 0 holds the missing values, and a nominal level with code c has bin c + 1.
    """

    starts: np.ndarray  # int64 (n_features + 1,)
    edges: np.ndarray  # float32, one for each bin (infinite for a feature's last), then padding
    centres: np.ndarray  # float32, one for each bin: its median value; NaN for the missing bin
    nominal: np.ndarray  # bool (n_features,)
    typical: np.ndarray  # float32 (n_features,): the median, or the commonest level
    commonness: np.ndarray  # float32, one for each bin: the log frequency of one value in it
    usual: np.ndarray  # uint8 (n_features,): the bin of the greatest commonness
    # A shortcut for whole numbers: bit k is set if an edge lies from `origin + k` up to the next
    # whole number. No bit is set for a feature whose edges are too close or too far apart.
    origins: np.ndarray  # float32 (n_features,)
    edge_bits: np.ndarray  # uint32 (n_features,)

    @classmethod
    def fit(cls, sample: Matrix, n_levels: np.ndarray, runner: Runner) -> "Binning":
        """Choose the edges from a sample of rows; labels play no part."""
        n_rows, n_features = sample.shape
        columns = sample if isinstance(sample, np.ndarray) else sample.tocsc()
        step = max(1, _CELLS_A_TASK // max(n_rows, 256))
        tasks = [
            (columns[:, j : j + step], n_levels[j : j + step]) for j in range(0, n_features, step)
        ]
        # A wide table's bins outweigh its cells, so each piece is put in place as it comes.
        by_bin = [np.empty(n_features * MAX_BINS + _LANES, np.float32) for _ in range(3)]
        by_feature, used = [], 0
        for n, edges, centres, typical, commonness, usual in runner.stream(
            "Choosing bins", _fit_columns, tasks
        ):
            for whole, piece in zip(by_bin, (edges, centres, commonness), strict=True):
                whole[used : used + len(piece)] = piece
            by_feature.append((n, typical, usual))
            used += len(edges)
        n_bins, typical, usual = map(np.concatenate, zip(*by_feature, strict=True))
        starts = np.concatenate([[0], np.cumsum(n_bins)])
        edges, centres, commonness = by_bin[0][: used + _LANES], by_bin[1][:used], by_bin[2][:used]
        edges[used:] = np.inf
        shortcut = np.zeros(n_features, np.float32), np.zeros(n_features, np.uint32)
        _mark_edges(starts, edges, *shortcut)
        return cls(starts, edges, centres, n_levels > 0, typical, commonness, usual, *shortcut)

    def encode(self, X: np.ndarray, out: np.ndarray, destinations: np.ndarray) -> None:
        """Write the bins of row i of `X`, a run from `dense_rows`, to `out[destinations[i]]`."""
        _encode(X, self.starts, self.edges, self.origins, self.edge_bits, destinations, out)

    def chances(self, bins: np.ndarray, positions: np.ndarray, least: float) -> np.ndarray:
        """Each row's chance of arising from independent features; 0 if it is under `least`."""
        out = np.empty(len(positions))
        _chances(bins, positions, self.starts, self.commonness, np.log(least), out)
        return out

    def decode(
        self, bins: np.ndarray, positions: np.ndarray, features: np.ndarray | None = None
    ) -> np.ndarray:
        """The bin centres of these rows of `bins`, whose columns are `features` (default: all)."""
        starts = self.starts[:-1] if features is None else self.starts[features]
        out = np.empty((len(positions), len(starts)), np.float32)
        _decode(bins, positions, starts, self.centres, out)
        return out


def _fit_columns(columns: Matrix, n_levels: np.ndarray) -> tuple[np.ndarray, ...]:
    dense = columns if isinstance(columns, np.ndarray) else columns.toarray()
    ordered = np.array(dense.T, np.float32, order="C")
    np.clip(ordered, -LARGEST, LARGEST, out=ordered)
    ordered.sort(axis=1)
    n_bins = np.empty(len(ordered), np.int64)
    edges, centres, commonness = np.empty((3, len(ordered) * MAX_BINS), np.float32)
    typical, usual = np.empty(len(ordered), np.float32), np.zeros(len(ordered), np.uint8)
    _cut(ordered, n_levels, _QUANTILES, n_bins, edges, centres, typical, commonness, usual)
    used = n_bins.sum()
    return n_bins, edges[:used], centres[:used], typical, commonness[:used], usual


@kernel
def _cut(
    ordered: np.ndarray,
    n_levels: np.ndarray,
    quantiles: np.ndarray,
    n_bins: np.ndarray,
    edges: np.ndarray,
    centres: np.ndarray,
    typical: np.ndarray,
    commonness: np.ndarray,
    usual: np.ndarray,
) -> None:
    """Each row of `ordered` is one feature's sample, sorted, with the missing values last."""
    size = ordered.shape[1]
    unique = np.log(1 / max(size, 1))  # the commonness of a value that occurs once
    ends = np.empty(size + 1, np.int64)  # distinct value k fills values[ends[k] : ends[k + 1]]
    ends[0] = at = 0
    for j in range(len(ordered)):
        values, first, n = ordered[j], at, size
        while n and np.isnan(values[n - 1]):
            n -= 1
        n_distinct = 0
        for i in range(1, n + 1):
            ends[n_distinct + 1] = i
            n_distinct += i == n or values[i] != values[i - 1]
        # A value that very many rows share still needs only one bin.
        cap = n // 128 + 1
        capped, commonest = n * (n_distinct == n), 0
        for k in range(n_distinct * (n_distinct < n)):
            count = ends[k + 1] - ends[k]
            capped += min(count, cap)
            if count > ends[commonest + 1] - ends[commonest]:
                commonest = k
        typical[j] = values[ends[commonest] if n_levels[j] else n // 2] if n else np.nan
        edges[at], centres[at] = -np.inf, np.nan
        at += 1
        if n_levels[j]:
            for level in range(n_levels[j]):
                edges[at], centres[at] = level + 0.5, level
                at += 1
        else:
            # Values beyond the sample's range get bins of their own: a feature that is set in only
            # a few rows of a long table may be just what marks the rare class.
            low, high = (values[0], values[n - 1]) if n else (np.float32(0), np.float32(0))
            guarded = max(-low, high) < 1e37
            stride = (high - low) / n_distinct if n_distinct > 1 else 1.0
            stride = max(stride, 1e-6 * max(-low, high), 1e-37)
            if guarded:
                edges[at], centres[at] = np.nextafter(low, np.float32(-np.inf)), low - stride
                at += 1
            seen = cuts = begin = 0
            for k in range(1, n_distinct):
                seen += min(ends[k] - ends[k - 1], cap)
                if n_distinct <= len(quantiles) + 1 or (
                    cuts < len(quantiles) and seen >= quantiles[cuts] * capped
                ):
                    below, above = values[ends[k] - 1], values[ends[k]]
                    middle = np.float32((np.float64(below) + above) / 2)
                    edges[at] = middle if middle < above else below
                    centres[at] = values[(begin + ends[k] - 1) // 2]
                    at, cuts, begin = at + 1, cuts + 1, ends[k]
            edges[at], centres[at] = high, values[(begin + n - 1) // 2] if n else 0
            at += 1
            if guarded:
                centres[at] = high + stride
                at += 1
        edges[at - 1] = np.inf
        n_bins[j] = at - first
        commonness[first], k = np.log(max(size - n, 1) / size), 0
        for b in range(first + 1, at):
            commonness[np.uint64(b)] = unique
        for b in range(first + 1, at if n_distinct < n else 0):
            pairs = rows = 0.0
            while k < n_distinct and values[ends[k]] <= edges[b]:
                pairs, rows = pairs + (ends[k + 1] - ends[k]) ** 2, rows + ends[k + 1] - ends[k]
                k += 1
            if pairs > rows:
                commonness[b] = np.log(pairs / rows / size)
                if commonness[b] > commonness[first + usual[j]]:
                    usual[j] = b - first


@kernel
def _mark_edges(
    starts: np.ndarray, edges: np.ndarray, origins: np.ndarray, edge_bits: np.ndarray
) -> None:
    for j in range(len(origins)):
        origins[j], bits = np.floor(edges[starts[j] + 1]), 0
        for b in range(starts[j] + 1, starts[j + 1] - 1):
            offset = np.floor(edges[b]) - origins[j]
            if offset > 30 or bits >> int(offset):
                bits = 0
                break
            bits |= 1 << int(offset)
        edge_bits[j] = bits


@kernel
def _encode(
    X: np.ndarray,
    starts: np.ndarray,
    edges: np.ndarray,
    origins: np.ndarray,
    edge_bits: np.ndarray,
    destinations: np.ndarray,
    out: np.ndarray,
) -> None:
    """Two passes over each tile of rows.

    The first counts the bits below each value, many columns at a time, and loads the tile into the
    cache. The second goes down each column that this did not settle, and searches its edges: for
    one of 16 runs, then within the run.
    """
    u, u32, f32 = np.uint64, np.uint32, np.float32
    n_features = X.shape[1]
    unsettled, run_ends = np.empty(n_features, u32), np.empty(_LANES, f32)
    for top in range(0, len(X), _TILE):
        bottom = min(top + _TILE, len(X))
        for j in range(n_features):
            unsettled[j] = edge_bits[j] == 0
        for i in range(u(top), u(bottom)):
            place = u(destinations[i])
            for j in range(n_features):
                value = X[i, j]
                offset = value - origins[j]
                offset = offset if offset > f32(0) else f32(0)
                shift = u32(np.int32(offset if offset < f32(31) else f32(31))) & u32(31)
                below = u32(edge_bits[j] & u32(u32(u32(1) << shift) - u32(1)))
                out[place, j] = count_bits(u(below)) + u(1) if value == value else u(0)
                unsettled[j] |= u32(np.floor(value) < value)
        for j in range(n_features):
            if not unsettled[j]:
                continue
            first, last = u(starts[j]), u(starts[j + 1] - 1)
            for k in range(_LANES):
                run_ends[k] = edges[min(first + u(_LANES * (k + 1) - 1), last)]
            for i in range(u(top), u(bottom)):
                value = f32(-LARGEST) if X[i, j] < f32(-LARGEST) else X[i, j]
                run = u(_LANES) * first_not_below(run_ends, 0, value)
                out[u(destinations[i]), j] = run + first_not_below(edges, first + run, value)


@kernel
def _decode(
    bins: np.ndarray,
    positions: np.ndarray,
    starts: np.ndarray,
    centres: np.ndarray,
    out: np.ndarray,
) -> None:
    for i in range(len(positions)):
        row = bins[positions[i]]
        for j in range(len(starts)):
            out[i, j] = centres[np.uint64(starts[j] + row[j])]


@kernel
def _chances(
    bins: np.ndarray,
    positions: np.ndarray,
    starts: np.ndarray,
    commonness: np.ndarray,
    least: float,
    out: np.ndarray,
) -> None:
    for i in range(len(positions)):
        total, j = 0.0, 0
        while total >= least and j < bins.shape[1]:  # most rows are ruled out within a few cells
            total += commonness[np.uint64(starts[j] + bins[positions[i], j])]
            j += 1
        out[i] = np.exp(total) if total >= least else 0.0
