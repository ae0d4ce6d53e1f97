"""Encoders built on the chemical properties of amino acids."""

from itertools import product

import numpy as np

from rarewood.bio.sequences.letters import ALPHABETS, Sequences
from rarewood.bio.sequences.words import amino_classes, count_words, kmers, shares
from rarewood.jit import kernel

# The eight three-way divisions behind the 188 features.
DIVISIONS = {
    "hydrophobicity": ("RKEDQN", "GASTPHY", "CLVIMFW"),
    "volume": ("GASTPDC", "NVEQIL", "MHKFRYW"),
    "polarity": ("LIFWCMVY", "PATGS", "HQRKNED"),
    "polarizability": ("GASDT", "CPNVEQIL", "KMHFRYW"),
    "charge": ("KR", "ANCQGHILMFPSTWYV", "DE"),
    "tension": ("GQDNAHR", "KTSEC", "ILMFPWYV"),
    "secondary": ("EALMQKRH", "VIYCWFT", "GNPSD"),
    "accessibility": ("ALFCGIVW", "RKQEND", "MSPTHY"),
}
# Published scales, with their AAindex entries, in the order ARNDCQEGHILKMFPSTWYV.
_SCALES = {
    "hydropathy": (  # KYTJ820101
        1.8, -4.5, -3.5, -3.5, 2.5, -3.5, -3.5, -0.4, -3.2, 4.5,
        3.8, -3.9, 1.9, 2.8, -1.6, -0.8, -0.7, -0.9, -1.3, 4.2),
    "hydrophilicity": (  # HOPT810101
        -0.5, 3, 0.2, 3, -1, 0.2, 3, 0, -0.5, -1.8,
        -1.8, 3, -1.3, -2.5, 0, 0.3, -0.4, -3.4, -2.3, -1.5),
    "volume": (  # KRIW790103
        27.5, 105, 58.7, 40, 44.6, 80.7, 62, 0, 79, 93.5,
        93.5, 100, 94.1, 115.5, 41.9, 29.3, 51.3, 145.5, 117.3, 71.5),
    "polarity": (  # GRAR740102
        8.1, 10.5, 11.6, 13, 5.5, 10.5, 12.3, 9, 10.4, 5.2,
        4.9, 11.3, 5.7, 5.2, 8, 9.2, 8.6, 5.4, 6.2, 5.9),
    "charge": (  # KLEP840101
        0, 1, 0, -1, 0, 0, -1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 0, 0, 0, 0),
    "helix": (  # CHOP780201
        1.42, 0.98, 0.67, 1.01, 0.7, 1.11, 1.51, 0.57, 1, 1.08,
        1.21, 1.16, 1.45, 1.13, 0.57, 0.77, 0.83, 1.08, 0.69, 1.06),
    "strand": (  # CHOP780202
        0.83, 0.93, 0.89, 0.54, 1.19, 1.1, 0.37, 0.75, 0.87, 1.6,
        1.3, 0.74, 1.05, 1.38, 0.55, 0.75, 1.19, 1.37, 1.47, 1.7),
}  # fmt: skip
# Chou's three for pseudo composition: hydrophobicity, hydrophilicity and side-chain mass.
_CHOU_SCALES = (
    (0.62, -2.53, -0.78, -0.9, 0.29, -0.85, -0.74, 0.48, -0.4, 1.38,
     1.06, -1.5, 0.64, 1.19, 0.12, -0.18, -0.05, 0.81, 0.26, 1.08),
    _SCALES["hydrophilicity"],
    (15, 101, 58, 59, 47, 72, 73, 1, 82, 57, 57, 73, 75, 91, 42, 31, 45, 130, 107, 43),
)  # fmt: skip
ORDER_WEIGHT = 0.05  # of sequence order against composition, in pseudo composition
PATCH_WIDTHS = (7, 21)  # two turns of a helix; one crossing of a membrane


def _standardised(scales: object) -> np.ndarray:
    values = np.array(scales, np.float64)
    return (values - values.mean(axis=1, keepdims=True)) / values.std(axis=1, keepdims=True)


SCALES = dict(zip(_SCALES, _standardised(list(_SCALES.values())), strict=True))
CHOU_SCALES = _standardised(_CHOU_SCALES)


@kernel
def _locate_quartiles(
    codes: np.ndarray, starts: np.ndarray, classes: np.ndarray, longest: int, out: np.ndarray
) -> None:
    """Where each class's first, quartile and last members lie, in percent: out is (n, 3, 5)."""
    places = np.empty((3, longest), np.int32)
    counts = np.empty(3, np.int64)
    for s in range(len(starts) - 1):
        counts[0] = counts[1] = counts[2] = 0
        length = starts[s + 1] - starts[s]
        for i in range(length):
            group = classes[codes[starts[s] + i]]
            places[group, counts[group]] = i + 1
            counts[group] += 1
        for group in range(3):
            if counts[group]:
                for quarter in range(5):
                    rank = max(1, counts[group] * quarter // 4)
                    out[s, group, quarter] = 100 * places[group, rank - 1] / length


def ctd(sequences: Sequences, _size: int) -> np.ndarray:
    """The 188 features: composition, then 21 for each division of the amino acids in three."""
    known = sequences.known()
    longest = int(known.lengths.max(initial=0))
    letters, pairs = count_words(sequences, 1), count_words(sequences, 2)
    n_pairs = np.maximum(pairs.sum(axis=1, keepdims=True), 1)
    blocks = [shares(letters)]
    for groups in DIVISIONS.values():
        classes = amino_classes(groups)
        first, second = np.repeat(classes, 20), np.tile(classes, 20)
        # Unequal classes add up to 1, 2 or 3, which numbers the transitions 1-2, 1-3 and 2-3.
        transition = np.where(first == second, 0, first + second)
        quartiles = np.zeros((len(sequences), 3, 5), np.float32)
        _locate_quartiles(known.codes, known.starts, classes, longest, quartiles)
        blocks += [
            shares(letters @ (classes[:, None] == np.arange(3)).astype(np.float64)),
            pairs @ (transition[:, None] == np.arange(1, 4)).astype(np.float64) / n_pairs,
            quartiles.reshape(-1, 15),
        ]
    return np.hstack(blocks)


def ctd_names(letters: str, _size: int) -> list[str]:
    each = [f"c{group}" for group in "123"] + ["t12", "t13", "t23"]
    each += [f"d{group}_{percent}" for group in "123" for percent in (0, 25, 50, 75, 100)]
    return [f"ctd_{letter}" for letter in letters] + [
        f"ctd_{division}_{name}" for division, name in product(DIVISIONS, each)
    ]


@kernel
def _lagged_means(
    codes: np.ndarray, starts: np.ndarray, values: np.ndarray, out: np.ndarray
) -> None:
    """The mean of values[a, b, :] over letters a, b that lie 1, 2, ... apart: out is (n, lags, k).

    No pair spans an unknown symbol.
    """
    for s in range(len(starts) - 1):
        for lag in range(1, out.shape[1] + 1):
            run = count = 0
            for at in range(starts[s], starts[s + 1]):
                run = 0 if codes[at] == len(values) else run + 1
                if run > lag:
                    count += 1
                    a, b = codes[at - lag], codes[at]
                    for k in range(values.shape[2]):
                        out[s, lag - 1, k] += values[a, b, k]
            for k in range(values.shape[2]):
                out[s, lag - 1, k] /= max(count, 1)


def _lagged(sequences: Sequences, lags: int, values: np.ndarray) -> np.ndarray:
    means = np.zeros((len(sequences), lags, values.shape[2]))
    _lagged_means(sequences.codes, sequences.starts, np.ascontiguousarray(values), means)
    return means


def autocovariance(sequences: Sequences, lags: int) -> np.ndarray:
    """For each of `SCALES`, its covariance with itself 1 to `lags` residues further on."""
    scales = np.array(list(SCALES.values())).T
    a, b = scales[:, None], scales[None]
    # (a - m)(b - m) = ab - m(a + b) + m², where the last term needs there to be a pair at all.
    moments = _lagged(sequences, lags, np.dstack([a * b, a + b, np.ones((20, 20))]))
    products, sums, any_pair = np.split(moments, [len(SCALES), 2 * len(SCALES)], axis=2)
    # Not a matrix product, whose rounding would depend on the other rows.
    mean = (kmers(sequences, 1)[:, :, None] * scales).sum(axis=1, keepdims=True)
    covariances = products - mean * sums + mean**2 * any_pair
    return covariances.transpose(0, 2, 1).reshape(len(sequences), len(SCALES) * lags)


def autocovariance_names(_letters: str, lags: int) -> list[str]:
    return [f"autocov_{scale}_{lag}" for scale in SCALES for lag in range(1, lags + 1)]


def pseudo_composition(sequences: Sequences, lags: int) -> np.ndarray:
    """Chou's pseudo amino-acid composition: 20 shares and `lags` order terms, adding up to 1."""
    unlikeness = ((CHOU_SCALES[:, :, None] - CHOU_SCALES[:, None]) ** 2).mean(axis=0)
    order = ORDER_WEIGHT * _lagged(sequences, lags, unlikeness[:, :, None])[:, :, 0]
    return np.hstack([kmers(sequences, 1), order]) / (1 + order.sum(axis=1, keepdims=True))


def pseudo_names(_letters: str, lags: int) -> list[str]:
    return [f"pseaac_{name}" for name in (*ALPHABETS["protein"], *range(1, lags + 1))]


@kernel
def _window_extremes(
    codes: np.ndarray, starts: np.ndarray, scale: np.ndarray, width: int, out: np.ndarray
) -> None:
    """The lowest, highest, first and last mean of `scale` over `width` letters: out is (n, 4)."""
    for s in range(len(starts) - 1):
        span = min(width, starts[s + 1] - starts[s])
        if span == 0:
            continue
        total = 0.0
        for at in range(starts[s], starts[s] + span):
            total += scale[codes[at]]
        lowest = highest = first = total
        for at in range(starts[s] + span, starts[s + 1]):
            total += scale[codes[at]] - scale[codes[at - span]]
            lowest, highest = min(lowest, total), max(highest, total)
        out[s, 0], out[s, 1] = lowest / span, highest / span
        out[s, 2], out[s, 3] = first / span, total / span


def patches(sequences: Sequences, _size: int) -> np.ndarray:
    """Each scale's mean, and its extremes and end values in a sliding window.

    They show what composition averages away: membrane helices, signal peptides, charged patches.
    """
    composition = kmers(sequences, 1)
    blocks = []
    for scale in SCALES.values():
        blocks.append((composition * scale).sum(axis=1, keepdims=True))
        for width in PATCH_WIDTHS:
            blocks.append(np.zeros((len(sequences), 4)))
            # An unknown residue counts as an average one.
            values = np.append(scale, 0)
            _window_extremes(sequences.codes, sequences.starts, values, width, blocks[-1])
    return np.hstack(blocks)


def patch_names(_letters: str, _size: int) -> list[str]:
    each = [f"{kind}{width}" for width in PATCH_WIDTHS for kind in ("min", "max", "start", "end")]
    return [f"patch_{scale}_{name}" for scale in SCALES for name in ("mean", *each)]
