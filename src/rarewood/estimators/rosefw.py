"""ROSEFW-RF as a scikit-learn classifier."""

import os
from copy import copy
from typing import Any, Self

import numpy as np

from rarewood.estimators.forest import ForestClassifier
from rarewood.forest.settings import ForestSettings
from rarewood.jobs.runner import Runner
from rarewood.predictors.model import Head
from rarewood.scoring.metrics import Goal
from rarewood.selection.defw import DEFWSettings
from rarewood.selection.rosefw import DEFAULT_FOREST, ROSEFWSettings, fit_rosefw
from rarewood.selection.subset import Subset
from rarewood.store.view import View

_PAPER: dict[str, Any] = {
    "n_estimators": 192,
    "max_features": 25,
    "sampling": "over",
    "ratio": 1.7,
    "n_partitions": 64,
    "criterion": "entropy",
    "min_samples_split": 2,
    "voting": "hard",
    "threshold": "vote",
    "n_features": 90,
    "fitness": "literal",
}


class ROSEFWClassifier(ForestClassifier):
    """Evolutionary feature selection, then a resampled, partitioned forest.

    It takes the parameters of `ForestClassifier`, and `n_features`, `min_weight`, `fitness`,
    `n_slices`, `slice_rows` and `n_generations` from `DEFWSelector`. The calibration, the
    threshold and `validation_` come from groups that had no part in choosing the features.

    Here `n_features="auto"` keeps every feature unless fewer do clearly better, and
    `min_samples_split` may be "auto": chosen by validation if every class has 2,000 rows, and
    otherwise one for each 200 rows of the rarest class.

    Attributes
    ----------
    weights_ : ndarray of shape (n_features,)
        DEFW's weights. If `n_features` covers the table, DEFW does not run and all are 1.
    support_ : ndarray of shape (n_features,)
        Whether each feature was kept.

    Examples
    --------
    >>> from sklearn.datasets import make_classification
    >>> X, y = make_classification(2000, 40, n_redundant=0, weights=[0.95], random_state=0)
    >>> model = ROSEFWClassifier(n_features=5, random_state=0).fit(X, y)
    >>> int(model.support_.sum()), model.validation_["auc"] > 0.8
    (5, True)
    """

    method = "rosefw"

    def __init__(
        self,
        n_estimators: int = DEFAULT_FOREST.n_trees,
        *,
        n_features: int | str = "auto",
        min_weight: float | None = None,
        fitness: str = "fast",
        n_slices: int | str = "auto",
        slice_rows: int | str = "auto",
        n_generations: int | str = "auto",
        max_features: int | float | str | None = DEFAULT_FOREST.max_features,
        sampling: str = DEFAULT_FOREST.sampling,
        ratio: float = 1.0,
        n_partitions: int | str = "auto",
        criterion: str = DEFAULT_FOREST.criterion,
        max_depth: int | None = None,
        min_samples_split: Any = "auto",
        voting: str = "smooth",
        metric: str = "tpr_tnr",
        threshold: float | str = "auto",
        pos_label: Any = None,
        n_jobs: int | None = None,
        memory: int | str | None = None,
        scheduler: Any = None,
        work_dir: str | os.PathLike[str] | None = None,
        random_state: Any = None,
    ) -> None:
        super().__init__(
            n_estimators, max_features=max_features, sampling=sampling, ratio=ratio,
            n_partitions=n_partitions, criterion=criterion, max_depth=max_depth,
            min_samples_split=min_samples_split, voting=voting, metric=metric, threshold=threshold,
            pos_label=pos_label, n_jobs=n_jobs, memory=memory, scheduler=scheduler,
            work_dir=work_dir, random_state=random_state,
        )  # fmt: skip
        self.n_features = n_features
        self.min_weight = min_weight
        self.fitness = fitness
        self.n_slices = n_slices
        self.slice_rows = slice_rows
        self.n_generations = n_generations

    @classmethod
    def paper(cls, **overrides: Any) -> Self:
        """The published recipe: 90 features by literal DEFW on at most 16 slices, ROS 170%, 64
        partitions, 192 entropy trees with 25 features a node, and an untuned majority vote.

        Counts are clipped to the data.
        """
        return cls(**_PAPER | overrides)

    @property
    def weights_(self) -> Any:
        return self._by_label([np.array(own["weights"]) for own in self._selections()])

    @property
    def support_(self) -> Any:
        chosen = [own["features"] for own in self._selections()]
        return self._by_label([np.isin(np.arange(self.n_features_in_), own) for own in chosen])

    def _selections(self) -> list[dict[str, Any]]:
        heads = self._heads
        # A label with one observed value has a constant for a model.
        unused = {"weights": np.zeros(self.n_features_in_), "features": []}
        return [head.details.get("selection", unused) for head in heads]

    def _settings(self) -> ROSEFWSettings:
        subset = Subset(self.n_features, self.min_weight)
        auto = self.min_samples_split == "auto"
        forest = ForestSettings.of(copy(self).set_params(min_samples_split=2) if auto else self)
        return ROSEFWSettings(forest, DEFWSettings.of(self), subset, auto)

    def _bag_bytes(self, counts: np.ndarray, n_features: int) -> int:
        fewest = 1 if self.n_features == "auto" or self.min_weight else int(self.n_features)
        return super()._bag_bytes(counts, min(fewest, n_features))

    def _learn(self, view: View, goal: Goal, runner: Runner) -> Head:
        return fit_rosefw(view, self._settings(), goal, runner)
