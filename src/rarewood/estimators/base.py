"""What the classifiers share: reading input, one head a label, predicting and saving."""

import os
import warnings
from numbers import Integral
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import DataConversionWarning
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted

from rarewood.bio.sequences.encoder import Encoder
from rarewood.bio.sequences.given import as_items, holds_sequences, training_items
from rarewood.bio.sequences.options import SequenceOptions
from rarewood.errors import RarewoodError
from rarewood.estimators.budget import require_training_memory
from rarewood.estimators.sequences import Study
from rarewood.jobs.runner import Runner
from rarewood.plain import pack
from rarewood.predictors.applying import apply_model
from rarewood.predictors.file import write_model
from rarewood.predictors.model import Constant, Head, Model
from rarewood.scoring.metrics import Goal
from rarewood.scoring.outcomes import Outcomes
from rarewood.scoring.validation import FEWEST_GROUPS, conclude
from rarewood.store.ingest import ingest
from rarewood.store.training import summarise
from rarewood.store.view import View
from rarewood.tables.batch import Table
from rarewood.tables.opening import is_path, open_table
from rarewood.tables.schema import Schema
from rarewood.tables.spelling import label_key

# Parameters that say where a job runs. They never change the model, and are not saved with it.
PLACEMENT = ("n_jobs", "memory", "scheduler", "work_dir")

_PRESENT = {label_key(label) for label in (1, "yes", "y", "present")}


class RarewoodEstimator(BaseEstimator):
    """An estimator that reads any table into a store, on threads or on a cluster."""

    n_jobs: int | None
    memory: int | str | None
    scheduler: Any
    work_dir: str | os.PathLike[str] | None
    random_state: Any

    def seed(self) -> int:
        """The whole number from which all of one fit's randomness follows."""
        if isinstance(self.random_state, Integral) and int(self.random_state) >= 0:
            return int(self.random_state)
        if not isinstance(self.random_state, np.random.RandomState | None):
            raise RarewoodError(
                "random_state must be None, a whole number from 0 or a RandomState, "
                f"not {self.random_state!r}"
            )
        return int(check_random_state(self.random_state).randint(2**31 - 1))

    def _open_training(self, X: Any, y: Any, sample_weight: Any, groups: Any) -> Table:
        if y is None and not (is_path(X) or isinstance(X, Table)):
            raise RarewoodError(
                f"{type(self).__name__} requires y to be passed, but the target y is None"
            )
        if getattr(y, "shape", ())[1:] == (1,):
            message = "A column-vector y was passed when a 1d array was expected."
            warnings.warn(message, DataConversionWarning, stacklevel=3)
        return open_table(X, y, groups=groups, weights=sample_weight)

    def _record_features(self, schema: Schema) -> None:
        self.n_features_in_ = len(schema.names)
        self.__dict__.pop("feature_names_in_", None)
        if schema.named:
            self.feature_names_in_ = np.array(schema.names, object)

    def _runner(self, table: Table) -> Runner:
        folder = None if self.work_dir is None else Path(self.work_dir) / "rarewood.work"
        return Runner(self.n_jobs, self.memory, self.scheduler, folder, inputs=table.files)

    def __sklearn_clone__(self) -> Self:
        """A Dask client is a live connection: clones share it."""
        scheduler, self.scheduler = self.scheduler, None
        try:
            return super().__sklearn_clone__().set_params(scheduler=scheduler)
        finally:
            self.scheduler = scheduler

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = tags.target_tags.required = True
        return tags


class RarewoodClassifier(ClassifierMixin, RarewoodEstimator):
    """Base of the classifiers. A subclass names its `method`, and supplies `_learn` and
    `_bag_bytes`.

    Fitted attributes that describe one label are lists of them for multi-label targets.
    """

    method: ClassVar[str]
    _memory_remedy: ClassVar[str]  # ends the message that refuses a budget
    metric: str
    threshold: float | str
    pos_label: Any

    def _learn(self, view: View, goal: Goal, runner: Runner) -> Head:
        raise NotImplementedError

    def _bag_bytes(self, counts: np.ndarray, n_features: int) -> int:
        """The least memory in which a table with these class counts could be trained on."""
        raise NotImplementedError

    def check_settings(self) -> None:
        """Refuse bad parameters before any reading."""
        Goal(self.metric, self.threshold)

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None, groups: Any = None) -> Self:
        """Train, calibrate, choose the threshold and validate.

        `X` is an array, a sparse matrix, a data frame, or a path or glob; with files or a frame,
        `y`, `sample_weight` and `groups` may name its columns. Rows of one group are always held
        out together. Sequences, as strings or FASTA files, get the default encoders, and
        near-duplicates form the groups.
        """
        self.check_settings()
        if holds_sequences(X):
            study = Study(training_items(X, y, groups, sample_weight), SequenceOptions(), self)
            with self._runner(study.table) as runner:
                return self.adopt(study.train(runner))
        table = self._open_training(X, y, sample_weight, groups)
        with self._runner(table) as runner:
            view = self.ingest(table, runner, self.seed())
            return self.adopt(self.train(view, runner, table.layout.notes))

    def ingest(
        self, table: Table, runner: Runner, seed: int, share: float = 1.0, related: bool = True
    ) -> View:
        """Read a table, unless the budget could not train on `share` of its rows."""
        require_training_memory(self._bag_bytes, self._memory_remedy, table, runner, share)
        return ingest(table, runner, seed, related)

    def train(self, view: View, runner: Runner, notes: Any = (), encoder: Any = None) -> Model:
        """The model of a view of an ingested table, which leaves the estimator as it is."""
        schema = view.schema
        self.check_classes(view)
        heads = []
        for own in map(view.target, range(len(schema.targets))):
            goal = Goal(self.metric, self.threshold, self.positive_class(own))
            if np.count_nonzero(own.counts) > 1:
                heads.append(self._learn(own, goal, runner))
            else:
                shares = Constant((own.counts + 1e-9) / (own.counts + 1e-9).sum())
                goal = Goal(self.metric, 0.5, goal.positive)
                heads.append(conclude(own, shares, None, goal, "none"))
        parameters = {
            name: pack(value)
            for name, value in self.get_params(deep=False).items()
            if name not in PLACEMENT and _is_plain(value)
        }
        parameters["random_state"] = view.seed
        packed = None if encoder is None else pack(encoder)
        return Model(self.method, parameters, schema, tuple(heads), summarise(view, notes), packed)

    def check_classes(self, view: View) -> None:
        schema = view.schema
        if len(schema.targets) == 1 and np.count_nonzero(view.counts) < 2:
            raise RarewoodError(
                f"all {view.n_rows:,} usable rows have one class, "
                f"{schema.classes[0][view.counts.argmax()]!r}, in column {schema.targets[0]!r}; "
                "training needs two"
            )

    def positive_class(self, view: View) -> int:
        """`pos_label`; else the rarest class of the whole table, or "present" for a label."""
        classes = view.schema.classes[view.column]
        if self.pos_label is None:
            if len(view.schema.targets) > 1 and label_key(classes[1]) in _PRESENT:
                return 1
            counts = (View(view.store, view.column) if view.filters else view).counts
            if len(counts) > 2:  # a class whose rows all have no weight is not the rare one
                counts = np.where(counts, counts, np.inf)
            return len(counts) - 1 - int(counts[::-1].argmin())
        for matches in (
            [label == self.pos_label for label in classes],
            [str(label).casefold() == str(self.pos_label).casefold() for label in classes],
        ):
            if any(matches):
                return matches.index(True)
        raise RarewoodError(
            f"the positive class {self.pos_label!r} is not among the labels: "
            + ", ".join(map(str, classes[:20]))
        )

    def outcomes(self, view: View) -> Outcomes:
        """An empty tally of held-out predictions for the view's label."""
        return Outcomes(view.n_classes, self.positive_class(view), view.counts < FEWEST_GROUPS)

    def adopt(self, model: Model) -> Self:
        """Become the fitted estimator of a model."""
        self.model_ = model
        self._record_features(model.schema)
        self.classes_ = self._by_label([np.array(classes) for classes in model.schema.classes])
        return self

    def _by_label(self, values: list[Any]) -> Any:
        return values[0] if len(values) == 1 else values

    @property
    def _heads(self) -> tuple[Head, ...]:
        check_is_fitted(self, "model_")
        return self.model_.heads

    @property
    def validation_(self) -> Any:
        """Held-out metrics with their `scheme` and `intervals`, or the `reason` for having none."""
        return self._by_label([head.validation for head in self._heads])

    @property
    def threshold_(self) -> Any:
        """The probability of `pos_label_` above which it is predicted; None beyond two classes."""
        return self._by_label([head.decision.threshold for head in self._heads])

    @property
    def pos_label_(self) -> Any:
        pairs = zip(self._heads, self.model_.schema.classes, strict=True)
        return self._by_label([classes[head.decision.positive] for head, classes in pairs])

    @property
    def feature_importances_(self) -> np.ndarray:
        check_is_fitted(self, "model_")
        if self.model_.importances is None:
            raise AttributeError("this model has no feature importances")
        return self.model_.importances

    def _probabilities(self, X: Any) -> list[np.ndarray]:
        n_heads = len(self._heads)
        table = self._open_for_prediction(X)
        # Rows that are already in this process are scored here, even if there is a cluster.
        with self._runner(table) if table.files else Runner(self.n_jobs, self.memory) as runner:
            scored = [each.probabilities for each in apply_model(self.model_, table, runner)]
        if not scored:
            raise RarewoodError("the table has no rows")
        return [np.concatenate([each[k] for each in scored]) for k in range(n_heads)]

    def _open_for_prediction(self, X: Any) -> Table:
        encoder = Encoder.of(self.model_)
        if encoder is not None and holds_sequences(X, pairs=True):
            return encoder.table(as_items(X, encoder.alphabet))
        return open_table(X, schema=self.model_.schema)

    def predict_proba(self, X: Any) -> np.ndarray:
        """Probabilities at the real class frequencies, (n_rows, n_classes); for multi-label
        targets, each label's probability of being present, (n_rows, n_labels)."""
        found = self._probabilities(X)
        present = (p[:, h.decision.positive] for p, h in zip(found, self._heads, strict=True))
        return found[0] if len(found) == 1 else np.column_stack(list(present))

    def predict(self, X: Any) -> np.ndarray:
        """The labels at `threshold_`, which need not be the most probable ones."""
        found = self._probabilities(X)
        labels = [
            np.array(classes)[head.decision.choose(probabilities)]
            for head, classes, probabilities in zip(
                self._heads, self.model_.schema.classes, found, strict=True
            )
        ]
        return labels[0] if len(labels) == 1 else np.column_stack(labels)

    def report(self) -> Any:
        """The model's report: a notebook shows it, and its `save(path)` writes the page."""
        from rarewood.report.page import result_page
        from rarewood.report.results import Result

        check_is_fitted(self, "model_")
        return result_page(Result.of_model(self.model_))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model file, which `rarewood.load` and the command line read."""
        check_is_fitted(self, "model_")
        write_model(self.model_, path)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags


def _is_plain(value: Any) -> bool:
    if isinstance(value, tuple | list):
        return all(map(_is_plain, value))
    return value is None or isinstance(value, str | int | float | np.generic)
