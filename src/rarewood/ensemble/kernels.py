"""Kernel members. One matrix product gives the distances that all of a member's settings share,
many times faster than libsvm's own loop over the columns would."""

from dataclasses import dataclass, replace

import numpy as np
import scipy.linalg
from sklearn.svm import SVC

from rarewood.ensemble.bags import Bag, Supply
from rarewood.ensemble.learners import MARGIN_GAIN, Fitted, forest
from rarewood.predictors.distances import Anchors, KernelMachine, similarities
from rarewood.predictors.layers import Layers
from rarewood.predictors.preprocessor import Narrowed, Prepared, Preprocessor
from rarewood.selection.msrd import msrd_scores
from rarewood.selection.subset import best_features

_LAPLACE_GAMMA = 0.25


@dataclass(frozen=True)
class Space:
    """A bag's prepared rows, each column times its gain, and the distances between them."""

    preprocessor: Preprocessor
    gains: np.ndarray
    rows: np.ndarray
    squares: np.ndarray
    variance: float  # of all the columns together: the unit of gamma

    @classmethod
    def of(cls, bag: Bag, importances: np.ndarray | None = None) -> "Space":
        preprocessor, rows = bag.prepared("robust")
        if "space" not in bag.cache:
            gains = np.ones(preprocessor.width, np.float32)
            if importances is not None and importances.any():
                sources = np.append(preprocessor.numeric, preprocessor.flagged)
                gains = np.sqrt(importances[sources] / importances.mean()).astype(np.float32)
                rows = rows * gains
            squares = Anchors(rows).squared_distances(rows, np.float32)
            np.fill_diagonal(squares, 0)
            variance = max(float(rows.var(axis=0).sum()), 1e-9)
            bag.cache["space"] = cls(preprocessor, gains, rows, squares, variance)
        return bag.cache["space"]

    def gram(self, gamma: float, shape: str) -> np.ndarray:
        return similarities(self.squares, gamma / self.variance, shape)

    def machine(
        self, gamma: float, shape: str, weights: np.ndarray, biases: np.ndarray
    ) -> Prepared:
        """The model with these `weights` (n_rows, n_outputs), less the rows that have none."""
        used = weights.any(axis=1)
        rows = self.rows if used.all() else self.rows[used]
        head = Layers.of([weights[used]], [biases])
        machine = KernelMachine(rows, gamma / self.variance, shape, head, self.gains)
        return Prepared(self.preprocessor, machine)


def rbf_svm(bag: Bag, supply: Supply, C: float, gamma: float) -> Fitted:
    """Beyond two classes, one machine for each class against the rest, on shared vectors."""
    space, n_rows = Space.of(bag), len(bag.y)
    gram = space.gram(gamma, "gaussian").astype(np.float64)
    labels = range(bag.n_classes) if bag.n_classes > 2 else [1]
    weights, biases = np.zeros((n_rows, len(labels))), np.zeros(len(labels))
    for k, label in enumerate(labels):
        model = SVC(C=C, kernel="precomputed", tol=1e-2, max_iter=30 * n_rows, random_state=0)
        model.set_params(cache_size=32).fit(gram, bag.y == label, bag.weight)
        weights[model.support_, k], biases[k] = model.dual_coef_[0], model.intercept_[0]
    return Fitted(space.machine(gamma, "gaussian", MARGIN_GAIN * weights, MARGIN_GAIN * biases))


def screened_svm(bag: Bag, supply: Supply, n_features: int) -> Fitted:
    """An RBF machine on the features that MSRD ranks first."""
    if "msrd" not in bag.cache:
        bag.cache["msrd"] = msrd_scores(bag.X, bag.y, bag.weight, bag.n_levels)
    columns = best_features(bag.cache["msrd"], min(n_features, bag.n_features)).astype(np.int32)
    narrow = replace(bag, rows=bag.X[:, columns], n_levels=bag.n_levels[columns], cache={})
    scorer = rbf_svm(narrow, supply, C=1.0, gamma=1.0).scorer
    return Fitted(Narrowed(scorer, columns, np.ones(bag.n_classes, bool)))


def kernel_ridge(bag: Bag, supply: Supply, alpha: float) -> Fitted:
    """A least-squares SVM with the Laplace kernel: one factorisation serves all the classes."""
    space = Space.of(bag)
    gram = space.gram(_LAPLACE_GAMMA, "laplace")
    gram[np.diag_indices(len(gram))] += alpha / np.maximum(bag.weight, 1e-12)
    targets = np.eye(bag.n_classes, dtype=np.float32)[bag.y] - np.float32(1 / bag.n_classes)
    factor = scipy.linalg.cho_factor(gram.T, overwrite_a=True, check_finite=False)
    weights = scipy.linalg.cho_solve(factor, targets, check_finite=False)
    weights *= MARGIN_GAIN * (2 + np.log(bag.n_classes / 2))
    return Fitted(space.machine(_LAPLACE_GAMMA, "laplace", weights, np.zeros(bag.n_classes)))


def weighted_kernel_ridge(bag: Bag, supply: Supply, alpha: float) -> Fitted:
    """Kernel ridge under a distance in which each feature counts by its importance to a forest,
    so that irrelevant features do not drown the few that matter."""
    if "space" not in bag.cache:
        Space.of(bag, forest(bag, replace(supply, final=False), "mixed", 2).importances)
    return kernel_ridge(bag, supply, alpha)
