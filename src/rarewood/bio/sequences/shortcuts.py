"""Warnings about trivial rules that already predict the labels, so that scores are read rightly."""

import numpy as np

from rarewood.bio.sequences.items import Items
from rarewood.hashing import GOLDEN, mixed

_FOLDS = 10
_FEWEST_ROWS = 100
_MOST_CLASSES = 20
_TELLING = 0.5  # of the way from chance to a perfect score
_ORDER_GAP = 0.1


def shortcut_notes(items: Items) -> list[str]:
    if len(items.targets) != 1:
        return []
    y = items.classes()
    items, y = items.take(np.flatnonzero(y >= 0)), y[y >= 0]
    n_classes = len(np.unique(y))
    if len(y) < _FEWEST_ROWS or not 2 <= n_classes <= _MOST_CLASSES:
        return []
    telling = 1 / n_classes + _TELLING * (1 - 1 / n_classes)
    fold = (mixed(items.keys(), GOLDEN) % np.uint64(_FOLDS)).astype(np.int64)
    if not items.paired:
        scores = {clue: _vote(keys[:, None], y, fold) for clue, keys in _clues(items).items()}
        return [
            f"A rule on the {clue} alone has a balanced accuracy of {score:.0%}; check that this "
            "is biology, and not how the classes were collected."
            for clue, score in scores.items()
            if score > telling
        ]
    notes = _order_notes(items, y)
    if (score := _vote(items.members, y, fold)) > telling:
        notes.append(
            f"A rule that only recognises the two sequences has a balanced accuracy of "
            f"{score:.0%}, so the usual score says little about new ones."
        )
    return notes


def _order_notes(items: Items, y: np.ndarray) -> list[str]:
    """Whether the classes differ in which of a pair's two sequences is written first."""
    measures = {
        "that is in more pairs": np.bincount(items.members.ravel()),
        "that is longer": items.sequences.lengths,
        "that comes earlier in the FASTA file": -np.arange(len(items.sequences)),
    }
    for words, measure in measures.items():
        first, second = measure[items.members].T
        sizes = np.bincount(y, first != second)
        shares = np.bincount(y, first > second)[sizes > 0] / sizes[sizes > 0]
        if len(shares) < 2:
            continue
        noise = 0.5 * np.sqrt(np.sum(1 / sizes[sizes > 0][[shares.argmin(), shares.argmax()]]))
        if np.ptp(shares) > max(_ORDER_GAP, 4 * noise):
            return [
                f"The order within a pair gives away labels: the sequence {words} stands first in "
                f"{shares.max():.0%} of one class and {shares.min():.0%} of another. The model "
                "never sees the order."
            ]
    return []


def _clues(items: Items) -> dict[str, np.ndarray]:
    sequences = items.sequences
    codes = np.append(sequences.codes, np.uint8(0))
    first, last = sequences.starts[:-1, None], sequences.starts[1:, None] - 1
    # As many letters as leave few enough words to learn from a small set.
    steps = np.arange(1 if sequences.is_protein else 3)
    what = "letter" if len(steps) == 1 else "three letters"
    cuts = np.quantile(sequences.lengths, np.arange(1, 20) / 20)
    clues = {
        f"first {what}": codes[np.minimum(first + steps, last)] @ 32**steps,
        f"last {what}": codes[np.maximum(last - steps, first)] @ 32**steps,
        "length": np.searchsorted(cuts, sequences.lengths),
    }
    return {name: keys[items.members[:, 0]] for name, keys in clues.items()}


def _vote(keys: np.ndarray, y: np.ndarray, fold: np.ndarray) -> float:
    """The held-out balanced accuracy of naive Bayes on the keys, (n_rows, k), of each row."""
    y = np.unique(y, return_inverse=True)[1]
    sizes = np.bincount(y)
    right = np.zeros(len(y), bool)
    for k in range(_FOLDS):
        counts = np.zeros((keys.max() + 1, len(sizes)))
        np.add.at(counts, (keys[fold != k], y[fold != k, None]), 1)
        evidence = np.log(counts / sizes * sizes.mean() + 0.5)
        right[fold == k] = evidence[keys[fold == k]].sum(axis=1).argmax(axis=1) == y[fold == k]
    return float(np.mean(np.bincount(y, right) / sizes))
