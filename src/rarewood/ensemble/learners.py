"""Members that are fitted to one bag by a library, and frozen.

Each takes a bag, its supply and the values of one setting, and returns a `Fitted`.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.ensemble import AdaBoostClassifier, BaggingClassifier, ExtraTreesClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.neural_network import MLPClassifier
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier, ExtraTreeClassifier
from sklearn.utils.validation import has_fit_parameter

from rarewood.ensemble.bags import Bag, Supply, inline, support
from rarewood.ensemble.freezing import freeze_adaboost, freeze_average
from rarewood.forest.growing import ForestSettings, grow_forest
from rarewood.plain import require
from rarewood.predictors.bayes import NaiveBayes
from rarewood.predictors.distances import Neighbours
from rarewood.predictors.layers import Layers, softmax
from rarewood.predictors.preprocessor import Prepared
from rarewood.predictors.scorer import Scorer
from rarewood.selection.defw import DEFWSettings
from rarewood.selection.subset import best_features

# Margins near +-1 are stretched to log odds of a usual size, which calibration then refines.
MARGIN_GAIN = 2.0


@dataclass(frozen=True)
class Fitted:
    scorer: Scorer
    importances: np.ndarray | None = None  # (n_features,), if the learner measures them


def logistic(bag: Bag, supply: Supply, C: float, scaling: str) -> Fitted:
    preprocessor, Z = bag.prepared(scaling)
    model = LogisticRegression(tol=1e-3, max_iter=60)
    # scikit-learn 1.10, which Python 3.11 cannot have, names the penalty `alpha`.
    model.set_params(**{"alpha": 1 / C} if hasattr(model, "alpha") else {"C": C})
    model.fit(Z, bag.y, bag.weight)
    return Fitted(Prepared(preprocessor, Layers.of([model.coef_.T], [model.intercept_])))


def linear_svm(bag: Bag, supply: Supply, C: float) -> Fitted:
    preprocessor, Z = bag.prepared("standard")
    # The primal solver draws no random numbers; the dual one shares a generator between threads.
    model = LinearSVC(C=C, dual=False, tol=1e-3, max_iter=100, random_state=0)
    model.fit(Z, bag.y, bag.weight)
    layers = Layers.of([MARGIN_GAIN * model.coef_.T], [MARGIN_GAIN * model.intercept_])
    return Fitted(Prepared(preprocessor, layers))


def naive_bayes(bag: Bag, supply: Supply, smoothing: float) -> Fitted:
    preprocessor, Z = bag.prepared("robust")
    model = GaussianNB(var_smoothing=smoothing).fit(Z, bag.y, bag.weight)
    means, variances, priors = (
        np.array(each, np.float64) for each in (model.theta_, model.var_, model.class_prior_)
    )
    bayes = NaiveBayes(means, np.maximum(variances, 1e-9), priors, float(np.sqrt(Z.shape[1])))
    return Fitted(Prepared(preprocessor, bayes))


def network(bag: Bag, supply: Supply, alpha: float) -> Fitted:
    preprocessor, Z = bag.prepared("robust")
    model = MLPClassifier((24,), solver="lbfgs", alpha=alpha, max_iter=60, random_state=supply.seed)
    model.fit(Z, bag.y, bag.weight.astype(np.float32))
    return Fitted(Prepared(preprocessor, Layers.of(model.coefs_, model.intercepts_)))


def neighbours(bag: Bag, supply: Supply, k: int, by_distance: bool) -> Fitted:
    preprocessor, Z = bag.prepared("robust")
    votes = np.zeros((len(Z), bag.n_classes), np.float32)
    votes[np.arange(len(Z)), bag.y] = np.maximum(bag.weight, 1e-30)
    return Fitted(Prepared(preprocessor, Neighbours(Z, votes, min(k, len(Z)), by_distance)))


def _smallest_split(bag: Bag) -> int:
    """Grows with the rare rows, which keeps forests on large bags small and their leaves steady."""
    return 2 + support(np.bincount(bag.y)) // 500


def _forest(bag: Bag, supply: Supply, sampling: str, tried: int, columns: Any = None) -> Fitted:
    # Trees on few rare rows are noisy, and cheap.
    n_trees = round(np.clip(2600 / support(np.bincount(bag.y)) ** 0.5, 64, 150))
    n_trees *= 3 if supply.final else 1
    # Beyond two classes, entropy takes several times as long and scores no better.
    criterion = "entropy" if bag.n_classes == 2 else "gini"
    settings = ForestSettings(
        n_trees, tried, sampling, criterion=criterion, min_samples_split=_smallest_split(bag)
    )
    grown = grow_forest(bag.view(supply.seed), settings, inline(), columns)
    return Fitted(grown.trees, grown.importances)


def forest(bag: Bag, supply: Supply, sampling: str, features: float) -> Fitted:
    """Rarewood's own forest, trying `features` times the usual square root at each node."""
    tried = max(1, round(features * bag.n_features**0.5))
    return _forest(bag, supply, sampling if supply.balance else "none", tried)


def rosefw(bag: Bag, supply: Supply, power: float) -> Fitted:
    """ROSEFW-RF on the features' number to this `power`. The pool's own tuning chooses the size,
    so DEFW runs once for all the settings and no folds are nested."""
    if "defw" not in bag.cache:
        bag.cache["defw"] = DEFWSettings().rank(bag.view(supply.seed), inline())
    columns = best_features(bag.cache["defw"], math.ceil(bag.n_features**power))
    return _forest(bag, supply, "mixed", math.ceil(len(columns) ** 0.5), columns)


def _grown(bag: Bag, supply: Supply, model: Any) -> Fitted:
    preprocessor, Z = bag.prepared("standard")
    model.set_params(random_state=supply.seed).fit(Z, bag.y, bag.weight)
    freeze = freeze_adaboost if isinstance(model, AdaBoostClassifier) else freeze_average
    return Fitted(Prepared(preprocessor, freeze(model)))


def tree(bag: Bag, supply: Supply, leaf: int) -> Fitted:
    return _grown(bag, supply, DecisionTreeClassifier(criterion="entropy", min_samples_leaf=leaf))


def random_tree(bag: Bag, supply: Supply, leaf: int) -> Fitted:
    return _grown(bag, supply, ExtraTreeClassifier(min_samples_leaf=leaf))


def extra_trees(bag: Bag, supply: Supply, leaf: int) -> Fitted:
    width = bag.prepared("standard")[0].width
    model = ExtraTreesClassifier(
        120 if supply.final else 40,
        min_samples_leaf=leaf,
        min_samples_split=_smallest_split(bag),
        max_features=max(min(3, width), round(width**0.5)),
    )
    return _grown(bag, supply, model)


def bagging(bag: Bag, supply: Supply, leaf: int) -> Fitted:
    member = DecisionTreeClassifier(criterion="entropy", min_samples_leaf=leaf)
    return _grown(bag, supply, BaggingClassifier(member, 10, max_samples=len(bag.y)))


def adaboost(bag: Bag, supply: Supply, depth: int, rounds: int) -> Fitted:
    member = DecisionTreeClassifier(max_depth=depth)
    return _grown(bag, supply, AdaBoostClassifier(member, n_estimators=rounds))


@dataclass(frozen=True)
class Foreign(Scorer, kind="foreign"):
    """A user's fitted estimator. It predicts like any member, but cannot be saved."""

    estimator: Any

    def scores(self, X: np.ndarray) -> np.ndarray:
        if hasattr(self.estimator, "predict_proba"):
            return np.asarray(self.estimator.predict_proba(X), np.float64)
        return softmax(self.estimator.decision_function(X).reshape(len(X), -1))

    def check(self) -> None:
        require(False, "it names an estimator that no model file can hold")


def foreign(bag: Bag, supply: Supply, estimator: Any) -> Fitted:
    preprocessor, Z = bag.prepared("standard")
    model = clone(estimator)
    unseeded = [
        name
        for name, value in model.get_params().items()
        if name.rpartition("__")[2] == "random_state" and value is None
    ]
    model.set_params(**dict.fromkeys(unseeded, supply.seed))
    weights = {"sample_weight": bag.weight} if has_fit_parameter(model, "sample_weight") else {}
    model.fit(Z, bag.y, **weights)
    return Fitted(Prepared(preprocessor, Foreign(model)))
