"""Which features drove a row's score, for any kind of model.

The score is followed along paths from a typical row to the real one, changing one feature at a
time, and each feature is credited with the steps that it caused. Averaged over paths, that is the
Shapley value against the typical row, and the credits add up to the difference of the two scores.
"""

from dataclasses import dataclass

import numpy as np

from rarewood.hashing import GOLDEN, mixed
from rarewood.predictors.model import Head, Model
from rarewood.tables.batch import Matrix

# A row costs about this many predictions. Past `_MOST_FEATURES`, the least important features
# change together, in one step.
_STEPS = 512
_MOST_FEATURES = 127


def contributions(head: Head, row: np.ndarray, typical: np.ndarray, label: int) -> np.ndarray:
    """Each feature's share of the row's log-odds of class `label`, less the typical row's."""
    differing = np.flatnonzero((row != typical) & ~(np.isnan(row) & np.isnan(typical)))
    if len(differing) > _MOST_FEATURES and head.importances is not None:
        differing = differing[np.argsort(-head.importances[differing], kind="stable")]
    named = differing[:_MOST_FEATURES]
    n = len(named) + (len(differing) > len(named))
    credit = np.zeros(len(row))
    if not n:
        return credit
    player = np.full(len(row), n - 1)
    player[named] = np.arange(len(named))
    n_pairs = min(_STEPS // (2 * n), n)
    # Each order is also walked backwards, which makes the credit for pairs of features exact.
    turns = mixed(np.arange(n_pairs * n), GOLDEN).reshape(n_pairs, n).argsort(axis=1)
    turns = np.concatenate([turns, n - 1 - turns])
    per_call = max(1, (1 << 22) // ((n + 1) * len(row)))
    for own in np.array_split(turns, -(-len(turns) // per_call)):
        changed = own[:, None, player] < np.arange(n + 1)[:, None]
        path = np.where(changed, row, typical).reshape(-1, len(row))
        p = np.clip(head.probabilities(path)[:, label], 1e-12, 1 - 1e-12)
        steps = np.diff(np.log(p / (1 - p)).reshape(len(own), n + 1), axis=1)
        credit[named] += np.take_along_axis(steps, own, axis=1).sum(axis=0)[: len(named)]
    return credit / len(turns)


@dataclass(frozen=True)
class Explainer:
    """Words for the strongest features of each row that is predicted positive.

    Beyond two classes, every row is explained for its predicted class.
    """

    n_shown: int = 3

    def __call__(
        self, model: Model, X: Matrix, probabilities: tuple[np.ndarray, ...]
    ) -> list[list[str]]:
        levels = dict(zip(model.schema.nominal, model.schema.levels, strict=True))
        texts = []
        for head, found in zip(model.heads, probabilities, strict=True):
            chosen = head.decision.choose(found)
            wanted = (chosen == head.decision.positive) | (found.shape[1] > 2)
            texts.append([""] * len(found))
            for i in np.flatnonzero(wanted):
                row = X[i] if isinstance(X, np.ndarray) else X[[i]].toarray()[0]
                credit = contributions(head, row, model.training.typical, chosen[i])
                strongest = np.argsort(-credit, kind="stable")[: self.n_shown]
                texts[-1][i] = "; ".join(
                    f"{model.schema.names[j]} = {_shown(row[j], levels.get(j))} ({credit[j]:+.2f})"
                    for j in strongest
                    if credit[j] > 0
                )
        return texts


def _shown(value: float, levels: tuple[str, ...] | None) -> str:
    return "missing" if np.isnan(value) else levels[int(value)] if levels else f"{value:.6g}"
