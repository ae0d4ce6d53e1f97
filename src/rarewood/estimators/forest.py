"""The forest alone, as a scikit-learn classifier."""

import os
from typing import Any

import numpy as np

from rarewood.estimators.base import RarewoodClassifier
from rarewood.forest.bags import Bags
from rarewood.forest.growing import grow_forest
from rarewood.forest.settings import ForestSettings
from rarewood.jobs.runner import Runner
from rarewood.predictors.model import Head
from rarewood.scoring.heldout import held_out_limits
from rarewood.scoring.metrics import Goal
from rarewood.scoring.validation import conclude
from rarewood.store.view import View


class ForestClassifier(RarewoodClassifier):
    """A random forest for imbalanced classes, validated and calibrated out of bag.

    Parameters
    ----------
    n_estimators : int
        The number of trees.
    max_features : int, float, "sqrt", "log2" or None
        Features tried at each node: a count, a share, a function of their number, or all.
    sampling : {"over", "under", "mixed", "cost", "none"}
        Repeat the rarer classes' rows; draw fewer of the commoner ones for each tree; meet in the
        middle; weigh the classes; or leave them as they are. No row is ever copied.
    ratio : float
        Rare rows for each common one after resampling: 1.3 is the paper's "ROS 130%".
    n_partitions : int or "auto"
        Each tree sees one of this many parts of the resampled table. "auto" keeps a part under
        200 MB. Clipped so that each part has a tree and 25 rows; see `n_partitions_`.
    criterion : {"gini", "entropy"}
    max_depth : int or None
    min_samples_split : int
        A node with fewer distinct rows is a leaf.
    voting : {"smooth", "soft", "hard"}
        A leaf gives its class shares, pulled toward its ancestors' the fewer rows it has; its
        plain shares; or one vote. Beyond 16 classes, "smooth" is "soft".
    metric : str
        What the threshold is chosen for: "tpr_tnr", "accuracy", "balanced_accuracy", "mcc", "f1",
        "auc" or "average_precision". The last two use the threshold of "tpr_tnr".
    threshold : "auto", "vote" or float
        Chosen on held-out scores; the trees' majority; or a probability of the positive class.
    pos_label : label or None
        The positive class; by default the rarest.
    n_jobs : int or None
        Threads; by default all that the process is granted.
    memory : int, str or None
        The budget, such as "4GB", beyond arrays that you already hold.
    scheduler : str, distributed.Client or None
        A Dask cluster whose workers share this file system.
    work_dir : path or None
        Where to spill, and to keep finished tasks so that an interrupted fit can be resumed.
    random_state : int, RandomState or None

    Examples
    --------
    >>> from sklearn.datasets import make_classification
    >>> X, y = make_classification(2000, weights=[0.95], random_state=0)
    >>> forest = ForestClassifier(random_state=0).fit(X, y)
    >>> forest.validation_["auc"] > 0.8
    True
    """

    method = "forest"
    _memory_remedy = ", or more --partitions"

    def __init__(
        self,
        n_estimators: int = 200,
        *,
        max_features: int | float | str | None = "sqrt",
        sampling: str = "mixed",
        ratio: float = 1.0,
        n_partitions: int | str = "auto",
        criterion: str = "gini",
        max_depth: int | None = None,
        min_samples_split: int = 2,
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
        self.n_estimators = n_estimators
        self.max_features = max_features
        self.sampling = sampling
        self.ratio = ratio
        self.n_partitions = n_partitions
        self.criterion = criterion
        self.max_depth = max_depth
        self.min_samples_split = min_samples_split
        self.voting = voting
        self.metric = metric
        self.threshold = threshold
        self.pos_label = pos_label
        self.n_jobs = n_jobs
        self.memory = memory
        self.scheduler = scheduler
        self.work_dir = work_dir
        self.random_state = random_state

    @property
    def n_partitions_(self) -> Any:
        """The number of partitions really used."""
        return self._by_label([head.details.get("n_partitions") for head in self._heads])

    def check_settings(self) -> None:
        super().check_settings()
        self._settings()

    def _settings(self) -> Any:
        return ForestSettings.of(self)

    def _bag_bytes(self, counts: np.ndarray, n_features: int) -> int:
        settings = ForestSettings(
            self.n_estimators,
            sampling=self.sampling,
            ratio=self.ratio,
            n_partitions=self.n_partitions,
        )
        return int(Bags.plan(settings, counts, n_features).bytes_for(counts, n_features))

    def _learn(self, view: View, goal: Goal, runner: Runner) -> Head:
        forest = grow_forest(view, self._settings(), runner)
        # The forest is chosen for its speed, so validating it should stay a small part of the work.
        limits = held_out_limits(view.counts, goal.metric, most=max(4000, view.n_rows // 50))
        held_out = forest.out_of_bag(view, runner, limits)
        return conclude(
            view,
            forest.trees,
            held_out,
            goal,
            "out of bag",
            boost=forest.bags.boost,
            details=forest.details,
            importances=forest.importances,
        )
