"""The selective ensemble, as a scikit-learn classifier."""

import math
import os
import time
from dataclasses import replace
from typing import Any, Self

import numpy as np

from rarewood.ensemble.multilabel import share_threshold
from rarewood.ensemble.pool import Shape, members_of
from rarewood.ensemble.settings import PTHSSettings
from rarewood.ensemble.timing import part_of
from rarewood.ensemble.training import train_ensemble
from rarewood.estimators.base import RarewoodClassifier
from rarewood.jobs.resources import parse_bytes
from rarewood.jobs.runner import Runner
from rarewood.predictors.model import Head, Model
from rarewood.scoring.metrics import Goal
from rarewood.store.view import View

# Of a time limit, this much is for the members; choosing among them and validating take the rest.
_MEMBERS_SHARE = 0.96


class PTHSClassifier(RarewoodClassifier):
    """A pool of tuned models, pruned by k-means and selected for accuracy and diversity.

    Parameters
    ----------
    metric : str
        What the ensemble is tuned for: "tpr_tnr", "accuracy", "balanced_accuracy", "mcc", "f1",
        "auc" or "average_precision". The last two use the threshold of "tpr_tnr". With several
        labels, "f1" is the F1 over all of them (micro-F1).
    time_limit : float or None
        Seconds for the whole of `fit`. The model then depends on the machine's speed.
    members : "auto", "all" or list
        The members that the table's shape warrants; all 22; or a list of members' names and of
        your own classifiers, in which "auto" may stand too. Yours get imputed, scaled numbers,
        and a model that keeps one cannot be saved.
    selection : {"hierarchical", "best", "all"}
        Select among the survivors of pruning; keep only the best member; or keep every one.
    voting : {"soft", "hard"}
        Average calibrated log odds and select by log loss, or count votes and select by accuracy
        and inter-rater agreement.
    n_clusters : int
        Pruning leaves at most this many members.
    validation : {"auto", "holdout"}
        Folds and a refit, or one held-out part where rare rows are plentiful; or an 80/20 split.
    balanced : bool
        Even out the classes in training as far as the metric calls for.
    racing : bool
        Drop clearly weak members after a trial on few rows or on one fold.
    multiclass : {"native", "one_vs_rest"}
        One ensemble for all classes, or one for each. Multi-label targets get one for each label.
    n_features : int, "auto" or None
        How many features MSRD keeps, inside each fold. "auto" is twice the number of rows, from
        100 to 2,000; None is all.
    msrd : {"corrected", "literal"}
    bag_size : int or str
        The memory that one member's training rows may take. Unlike `memory`, it changes the model.
    threshold, pos_label, n_jobs, memory, scheduler, work_dir, random_state
        As for `ForestClassifier`.

    Examples
    --------
    >>> from sklearn.datasets import make_classification
    >>> X, y = make_classification(600, weights=[0.9], random_state=0)
    >>> model = PTHSClassifier(random_state=0).fit(X, y)
    >>> model.validation_["auc"] > 0.8
    True
    >>> sum(row["kept"] for row in model.leaderboard_) <= 7
    True
    """

    method = "pths"
    _memory_remedy = ", or a smaller --bag-size"

    def __init__(
        self,
        metric: str = "tpr_tnr",
        *,
        time_limit: float | None = None,
        members: Any = "auto",
        selection: str = "hierarchical",
        voting: str = "soft",
        n_clusters: int = 7,
        validation: str = "auto",
        balanced: bool = True,
        racing: bool = True,
        multiclass: str = "native",
        n_features: int | str | None = "auto",
        msrd: str = "corrected",
        bag_size: int | str = "240MB",
        threshold: float | str = "auto",
        pos_label: Any = None,
        n_jobs: int | None = None,
        memory: int | str | None = None,
        scheduler: Any = None,
        work_dir: str | os.PathLike[str] | None = None,
        random_state: Any = None,
    ) -> None:
        self.metric = metric
        self.time_limit = time_limit
        self.members = members
        self.selection = selection
        self.voting = voting
        self.n_clusters = n_clusters
        self.validation = validation
        self.balanced = balanced
        self.racing = racing
        self.multiclass = multiclass
        self.n_features = n_features
        self.msrd = msrd
        self.bag_size = bag_size
        self.threshold = threshold
        self.pos_label = pos_label
        self.n_jobs = n_jobs
        self.memory = memory
        self.scheduler = scheduler
        self.work_dir = work_dir
        self.random_state = random_state

    @classmethod
    def paper(cls, **overrides: Any) -> Self:
        """The published procedure: all 22 members, an 80/20 split, accuracy and a majority vote.

        Pass `n_features` to put literal MSRD in front.
        """
        published: dict[str, Any] = {
            "metric": "accuracy",
            "members": "all",
            "voting": "hard",
            "n_clusters": 10,
            "validation": "holdout",
            "balanced": False,
            "racing": False,
            "multiclass": "one_vs_rest",
            "n_features": None,
            "msrd": "literal",
            "threshold": "vote",
        }
        return cls(**published | overrides)

    @property
    def leaderboard_(self) -> Any:
        """A dict for each member: its score, cluster and weight, and why it was kept or dropped."""
        return self._by_label([head.details.get("leaderboard", []) for head in self._heads])

    def check_settings(self) -> None:
        super().check_settings()
        PTHSSettings.of(self)

    def train(self, view: View, runner: Runner, notes: Any = (), encoder: Any = None) -> Model:
        model = super().train(view, runner, notes, encoder)
        if len(model.heads) == 1:
            return model
        return replace(model, heads=share_threshold(model.heads))

    def _bag_bytes(self, counts: np.ndarray, n_features: int) -> int:
        settings = PTHSSettings.of(self)
        n_features = settings.n_kept(int(counts.sum()), n_features)
        balance, budget = settings.balance(self.metric), parse_bytes(settings.bag_size)
        # Should the rare rows be many after all, the members for small tables will not run.
        shape, even = (
            Shape(each, balance, n_features, n_features)
            for each in (counts, np.full(len(counts), counts.sum() // len(counts)))
        )
        sizes = (
            member.bytes_for(member.rows_within(budget, shape), shape)
            for member in members_of(settings.members)
            if member.suits and not (member.suits.objection(shape) or member.suits.objection(even))
        )
        return max(sizes, default=0)

    def _learn(self, view: View, goal: Goal, runner: Runner) -> Head:
        deadline = math.inf
        if self.time_limit is not None:
            left = runner.started + _MEMBERS_SHARE * self.time_limit - time.monotonic()
            deadline = part_of(time.time() + left, len(view.schema.targets) - view.column)
        return train_ensemble(view, PTHSSettings.of(self), goal, runner, deadline)
