"""The distance that DEFW weights, and nearest neighbours under it.

    d(x, z) = sum over features j of w[j] * min((x[j] - z[j]) ** 2, cap[j])

The cap lets one formula serve every kind of cell. Two level codes differ by at least 1, so a
nominal mismatch costs exactly the cap. A missing value is moved far away, so it matches other
missing values and costs the cap against anything else. An outlier costs no more than that either.

Slices are stored by feature, (n_features, n_rows), so that loops vectorise over rows however few
features there are.
"""

import numpy as np

from rarewood.jit import inlined, kernel

# Scaled values lie within +-_FARTHEST, well clear of the stand-in for "missing".
_FARTHEST = 1e4
_MISSING = 1e5

# Numeric features are measured in units of this many standard deviations.
_DEVIATIONS = 3.0
_MEAN_COST = 2 / _DEVIATIONS**2

# The quantiles that keep outliers out of a standard deviation come from this many rows.
_QUANTILE_ROWS = 512
_TILE = 32  # probes whose distances are summed together


def scale(
    values: np.ndarray, n_levels: np.ndarray, by_range: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Turn shuffled rows (n_rows, n_features) into float32 columns and each feature's cap.

    `by_range` is the published min-max scaling. Otherwise every feature, numeric or nominal, is
    scaled to add about the same amount to the distance between two random rows.
    """
    columns = np.array(values.T, np.float32, order="C")
    caps = np.ones(len(columns), np.float32)
    _scale(columns, np.sort(columns[:, :_QUANTILE_ROWS]), n_levels, by_range, caps)
    return columns, caps


@kernel
def _scale(
    columns: np.ndarray, ordered: np.ndarray, n_levels: np.ndarray, by_range: bool, caps: np.ndarray
) -> None:
    for j in range(len(columns)):
        column = columns[j]
        centre, unit = 0.0, 1.0
        if n_levels[j] == 0:
            centre, unit = _range(column) if by_range else _spread(column, ordered[j])
        elif not by_range:
            caps[j] = _MEAN_COST / max(_mismatch_rate(column, n_levels[j]), _MEAN_COST)
        factor = 1 / unit if unit > 0 else 1.0
        for row in range(len(column)):
            scaled = min(max((column[row] - centre) * factor, -_FARTHEST), _FARTHEST)
            column[row] = _MISSING if np.isnan(column[row]) else scaled


@inlined
def _range(column: np.ndarray) -> tuple[float, float]:
    low, high = np.inf, -np.inf
    for value in column:
        low = value if value < low else low
        high = value if value > high else high
    return low, high - low


@inlined
def _spread(column: np.ndarray, ordered: np.ndarray) -> tuple[float, float]:
    """Mean and unit of a column, with its outer 1% on either side pulled in."""
    n_known = len(ordered)
    while n_known > 1 and np.isnan(ordered[n_known - 1]):
        n_known -= 1
    tail = (n_known + 80) // 100
    low, high = ordered[tail] * 1.0, ordered[n_known - 1 - tail] * 1.0
    # Sums are taken around a value of the column, or a large offset would drown its variance.
    origin = 0.0 if np.isnan(low) else low
    if not low < high:  # nearly constant: the few other values are all that it has to say
        low, high = -np.inf, np.inf
    count, total, squares = 0, 0.0, 0.0
    for value in column:
        if not np.isnan(value):
            offset = min(max(value, low), high) - origin
            count, total, squares = count + 1, total + offset, squares + offset * offset
    mean = total / max(count, 1)
    return origin + mean, _DEVIATIONS * np.sqrt(max(squares / max(count, 1) - mean * mean, 0.0))


@inlined
def _mismatch_rate(column: np.ndarray, n_levels: int) -> float:
    counts = np.zeros(n_levels + 1)
    for value in column:
        counts[int(value) if 0 <= value < n_levels else n_levels] += 1
    rate = 1.0
    for count in counts:
        rate -= (count / len(column)) ** 2
    return rate


@inlined
def _cost(a: float, b: float, cap: float) -> float:
    square = (a - b) * (a - b)
    return square if square < cap else cap


@inlined
def active_features(weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The features of non-zero weight and their weights, padded with zeros to fours."""
    features = np.zeros(len(weights) + 3, np.int64)
    kept = np.zeros(len(weights) + 3, np.float32)
    count = 0
    for j in range(len(weights)):
        features[count], kept[count] = j, weights[j]
        count += weights[j] > 0
    padded = (count + 3) // 4 * 4
    return features[:padded], kept[:padded]


@kernel
def distances(
    columns: np.ndarray,
    caps: np.ndarray,
    weights: np.ndarray,
    probes: np.ndarray,
    symmetric: bool,
    out: np.ndarray,
) -> None:
    """Fill out, float32 (n_probes, n_rows), with the distance from each probe to each row.

    `symmetric` says that the probes are all the rows in order, which halves the work.
    """
    out[:] = 0
    features, w = active_features(weights)
    for top in range(0, len(probes), _TILE):
        bottom = min(top + _TILE, len(probes))
        n_rows = bottom if symmetric else out.shape[1]
        # Four features a pass stay in the first-level cache and quarter the traffic to `out`.
        for t in range(0, len(features), 4):
            j0, j1, j2, j3 = features[t], features[t + 1], features[t + 2], features[t + 3]
            c0, c1, c2, c3 = columns[j0], columns[j1], columns[j2], columns[j3]
            cap0, cap1, cap2, cap3 = caps[j0], caps[j1], caps[j2], caps[j3]
            w0, w1, w2, w3 = w[t], w[t + 1], w[t + 2], w[t + 3]
            for p in range(top, bottom):
                probe, sums = probes[p], out[p]
                x0, x1, x2, x3 = c0[probe], c1[probe], c2[probe], c3[probe]
                for row in range(n_rows):
                    first = w0 * _cost(c0[row], x0, cap0) + w1 * _cost(c1[row], x1, cap1)
                    second = w2 * _cost(c2[row], x2, cap2) + w3 * _cost(c3[row], x3, cap3)
                    sums[row] += first + second
        for row in range(top if symmetric else 0):
            for p in range(top, bottom):
                out[row, np.uint64(p)] = out[np.uint64(p), row]


@kernel
def shortlist(distance: np.ndarray, y: np.ndarray, group: np.ndarray, out: np.ndarray) -> None:
    """Fill out, uint32 (k, 2 * n_rows), with each row's k nearest hits, then its nearest misses.

    Rows of the same group resemble each other for reasons that do not carry over to new groups,
    so they come after all others. A list with fewer than k candidates repeats them, and one with
    none holds the row itself.
    """
    k, n_rows = len(out), len(y)
    nearest = np.empty((2, k))
    for probe in range(n_rows):
        nearest[:] = np.inf
        for row in range(n_rows):
            side = int(y[row] != y[probe])
            d = distance[probe, row] + (1e7 if group[row] == group[probe] else 0.0)
            if d < nearest[side, k - 1] and row != probe:
                place, slot = k - 1, side * n_rows + probe
                while place > 0 and d < nearest[side, place - 1]:
                    nearest[side, place] = nearest[side, place - 1]
                    out[place, slot] = out[place - 1, slot]
                    place -= 1
                nearest[side, place], out[place, slot] = d, row
        for side in range(2):
            slot, found = side * n_rows + probe, 0
            for place in range(k):
                if nearest[side, place] < np.inf:
                    found += 1
                else:
                    out[place, slot] = out[place - found, slot] if found else probe


@kernel
def margins(columns: np.ndarray, caps: np.ndarray, shortlists: np.ndarray, out: np.ndarray) -> None:
    """Fill out, (n_features, n_rows), with how much more each feature parts a row from its
    shortlisted misses than from its hits."""
    n_rows = columns.shape[1]
    out[:] = 0
    for j in range(len(columns)):
        column, cap, sums = columns[j], caps[j], out[j]
        for place in range(len(shortlists)):
            hits, misses = shortlists[place, :n_rows], shortlists[place, n_rows:]
            for row in range(n_rows):
                own = column[row]
                sums[row] += _cost(own, column[misses[row]], cap) - _cost(
                    own, column[hits[row]], cap
                )
