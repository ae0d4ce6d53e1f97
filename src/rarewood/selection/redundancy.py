"""MSRD's last pass: take the leading features in turn, and discount what is already covered.

A mean distance from all the features says little about the few that are chosen. Without this pass,
the top of a ranking fills up with near-copies that all mark the same class.
"""

import numpy as np

from rarewood.jit import kernel

SHORTLIST = 512
# What an exact copy of one chosen feature loses: its score is divided by 1 + this.
_REDUNDANCY = 0.25


def shortlist(scores: np.ndarray, explained: np.ndarray) -> np.ndarray:
    """The positions of the best features, and of each class's best markers, rising.

    `explained` (n_classes, n_features) is each class's part of a feature's squared relevance.
    """
    if len(scores) <= SHORTLIST:
        return np.arange(len(scores))
    priority = scores.copy()
    if len(explained) > 1 and (each := SHORTLIST // 2 // len(explained)):
        priority[np.argpartition(explained, -each, axis=1)[:, -each:]] += scores.max()
    return np.sort(np.argsort(-priority, kind="stable")[:SHORTLIST])


def discounted(
    scores: np.ndarray, explained: np.ndarray, listed: np.ndarray, correlations: np.ndarray
) -> np.ndarray:
    """Positive scores that fall in the order in which the `listed` features are taken, whose
    `correlations` these are. The other features follow in their own order."""
    taken = np.empty(len(listed))
    _take_in_turn(scores[listed], explained[:, listed].T.copy(), correlations, taken)
    rest = np.delete(scores, listed)
    out = scores * min(1.0, 0.999 * taken.min() / rest.max()) if len(rest) else scores.copy()
    out[listed] = taken
    return out


@kernel
def _take_in_turn(
    scores: np.ndarray, explained: np.ndarray, correlations: np.ndarray, out: np.ndarray
) -> None:
    """`explained` is (n_features, n_classes). Each turn takes the best discounted score."""
    n_features, n_classes = explained.shape
    overlap, need, last = np.zeros(n_features), np.ones(n_classes), np.inf
    out[:] = 0
    for _ in range(n_features):
        mean_need = 0.0
        for c in range(n_classes):
            mean_need += need[c] / n_classes
        best, top = 0, -1.0
        for j in range(n_features):
            if out[j] == 0:
                # A feature with no relevance serves every class alike.
                wanted, whole = 1e-12 * mean_need, 1e-12
                for c in range(n_classes):
                    wanted, whole = wanted + need[c] * explained[j, c], whole + explained[j, c]
                score = scores[j] * np.sqrt(wanted / whole / mean_need)
                score /= 1 + _REDUNDANCY * overlap[j]
                if score > top:
                    best, top = j, score
        out[best] = last = min(top, last * (1 - 1e-6))
        for c in range(n_classes):
            need[c] = 1 / (1 / need[c] + explained[best, c])
        for j in range(n_features):
            # The fourth power overlooks the mild correlation that any two good markers have.
            overlap[j] += (correlations[best, j] * correlations[best, j]) ** 2
