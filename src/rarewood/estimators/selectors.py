"""DEFW and MSRD as scikit-learn transformers."""

import os
from typing import Any, Self

import numpy as np
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from rarewood.errors import RarewoodError
from rarewood.estimators.base import RarewoodEstimator
from rarewood.jobs.runner import Runner
from rarewood.selection.choosing import Ranker, Selection, select
from rarewood.selection.defw import DEFWSettings, EveryLabel
from rarewood.selection.msrd import MSRDSettings
from rarewood.selection.reducing import reduced_batches, reduced_layout
from rarewood.selection.subset import Subset, ranked
from rarewood.store.ingest import ingest
from rarewood.store.view import View
from rarewood.tables.batch import Table
from rarewood.tables.opening import is_path, open_table


class RarewoodSelector(SelectorMixin, RarewoodEstimator):
    """Base of the selectors. A subclass supplies its `ranker`."""

    n_features: int | str
    min_weight: float | None

    def ranker(self) -> Ranker:
        raise NotImplementedError

    def check_settings(self) -> tuple[Ranker, Subset]:
        return self.ranker(), Subset(self.n_features, self.min_weight, frugal=True)

    def fit(self, X: Any, y: Any = None, groups: Any = None) -> Self:
        """Rank the features and choose those to keep.

        `X` is an array, a sparse matrix, a data frame, or a path or glob; with files or a frame,
        `y` and `groups` may name its columns. `y` may hold several labels.
        """
        self.check_settings()  # refused before any reading
        table = self._open_training(X, y, None, groups)
        with self._runner(table) as runner:
            view = ingest(table, runner, self.seed())
            selection = self.choose(view, runner)
        self.schema_ = view.schema
        self._record_features(view.schema)
        self.weights_ = selection.weights
        self.ranking_ = np.argsort(ranked(selection.weights)) + 1
        self.support_ = np.isin(np.arange(view.n_features), selection.features)
        self.n_features_ = len(selection.features)
        self.size_aucs_ = selection.aucs
        return self

    def choose(self, view: View, runner: Runner) -> Selection:
        """The selection for a view of an ingested table, which leaves the estimator as it is."""
        names = view.schema.targets
        varied = [k for k in range(len(names)) if np.count_nonzero(view.target(k).counts) > 1]
        if not varied:
            raise RarewoodError(
                f"all {view.n_rows:,} usable rows have one class in column {names[0]!r}; "
                "ranking features needs two"
            )
        return select(view, *self.check_settings(), runner, varied)

    def report(self) -> Any:
        """The ranking's report: a notebook shows it, and its `save(path)` writes the page."""
        from rarewood.report.page import ranking_page

        check_is_fitted(self, "support_")
        facts = [f"Kept {self.n_features_:,} of {self.n_features_in_:,} features"]
        title = f"Features ranked by {type(self).__name__}"
        return ranking_page(title, self.schema_.names, self.weights_, self.support_, facts)

    def transform(self, X: Any) -> Any:
        """The chosen columns, in their original order and with their original types.

        An array, a sparse matrix or a data frame gives another of its kind, and files give an
        Arrow table. Named columns are matched by name.
        """
        check_is_fitted(self, "support_")
        if is_path(X) or isinstance(X, Table):
            return self._read_chosen(open_table(X, schema=self.schema_))
        if not hasattr(type(X), "columns"):
            return super().transform(X)
        import narwhals

        frame = narwhals.from_native(X).lazy().collect()
        if self.schema_.named:
            found = {str(name): k for k, name in enumerate(frame.columns)}
            wanted = self.get_feature_names_out()
            for name in (name for name in wanted if name not in found):
                raise RarewoodError(f"X has no column {name!r}, which is one of those selected")
            positions = [found[name] for name in wanted]
        elif len(frame.columns) == self.n_features_in_:
            positions = self.get_support(indices=True).tolist()
        else:
            raise RarewoodError(
                f"X has {len(frame.columns)} features, but {type(self).__name__} is expecting "
                f"{self.n_features_in_} features as input"
            )
        return frame[:, positions].to_native()

    def _read_chosen(self, table: Table) -> Any:
        import pyarrow as pa

        from rarewood.tables.batch import Coded
        from rarewood.tables.writing import record_batch

        features = self.get_support(indices=True)
        names, records = reduced_layout(table.layout, features).features, []
        for batch in reduced_batches(table, features):
            X = batch.X if isinstance(batch.X, np.ndarray) else batch.X.toarray()
            columns: list[Any] = list(np.ascontiguousarray(X.T))
            for j, levels in batch.levels.items():
                columns[j] = Coded(np.nan_to_num(columns[j], nan=-1), levels)
            records.append(record_batch(dict(zip(names, columns, strict=True))))
        if not records:
            raise RarewoodError("the table has no rows")
        return pa.Table.from_batches(records).unify_dictionaries()

    def _get_support_mask(self) -> np.ndarray:
        check_is_fitted(self, "support_")
        return self.support_

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        assert tags.transformer_tags is not None
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


class DEFWSelector(RarewoodSelector):
    """Feature weights evolved for a nearest-neighbour rule, on many balanced slices of the rows.

    It finds features that matter only in combination, and treats all classes as equally important.

    Parameters
    ----------
    n_features : int or "auto"
        How many to keep, at most. "auto" ranks again without some groups, tries several sizes on
        them with a small forest, and takes the smallest that is as good as the best. That may be
        every feature.
    min_weight : float or None
        Keep only features with a higher weight. With "auto", this takes the place of validation.
    fitness : {"fast", "literal"}
        Margins over shortlisted neighbours, or the paper's search of the slice at every call.
    n_slices : int or "auto"
        "auto" is 16 to 512, by the rarer classes' rows and the features; at most 16 if literal.
    slice_rows : int or "auto"
        The most rows in a slice. "auto" is 800, or 1,900 if literal.
    n_generations : int or "auto"
        Of each slice's evolution. "auto" is 15, or 500 if literal. A fast slice of over 192
        features gets fewer, in proportion.
    n_jobs, memory, scheduler, work_dir, random_state
        As for `ForestClassifier`.

    Attributes
    ----------
    weights_ : ndarray of shape (n_features,)
        From 0 to 1, and comparable only within one table.
    ranking_ : ndarray of shape (n_features,)
        Each feature's place; 1 is the best.
    n_features_ : int
        How many were kept.
    size_aucs_ : dict
        The held-out AUC of each size that "auto" tried.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(600, 20))
    >>> y = X[:, 3] * X[:, 7] > 0
    >>> DEFWSelector(n_features=2, random_state=0).fit(X, y).get_support(indices=True)
    array([3, 7])
    """

    def __init__(
        self,
        n_features: int | str = "auto",
        *,
        min_weight: float | None = None,
        fitness: str = "fast",
        n_slices: int | str = "auto",
        slice_rows: int | str = "auto",
        n_generations: int | str = "auto",
        n_jobs: int | None = None,
        memory: int | str | None = None,
        scheduler: Any = None,
        work_dir: str | os.PathLike[str] | None = None,
        random_state: Any = None,
    ) -> None:
        self.n_features, self.min_weight, self.fitness = n_features, min_weight, fitness
        self.n_slices, self.slice_rows, self.n_generations = n_slices, slice_rows, n_generations
        self.n_jobs, self.memory, self.scheduler = n_jobs, memory, scheduler
        self.work_dir, self.random_state = work_dir, random_state

    def ranker(self) -> Ranker:
        return EveryLabel(DEFWSettings.of(self))


class MSRDSelector(RarewoodSelector):
    """Features ranked by correlation with the label plus mean distance from the other features.

    The leading features are then taken in turn, with a discount for resembling those before them
    and for marking classes that those already mark.

    Parameters
    ----------
    n_features, min_weight
        As for `DEFWSelector`, whose attributes it has too. The best feature's weight is 1.
    distance : {"euclidean", "cosine", "tanimoto", "mean"}
    literal : bool
        The formula of the authors' earlier code: unscaled columns, similarities in place of the
        cosine and Tanimoto distances, and classes and levels read as numbers, and no discounts.
    distance_weight : float or "auto"
        What distance counts for, beside relevance at 1. "auto" is 0.25, or 1 if literal.
    n_jobs, memory, scheduler, work_dir, random_state
        As for `ForestClassifier`.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(600, 20))
    >>> y = X[:, 3] + X[:, 7] > 1
    >>> MSRDSelector(n_features=2).fit(X, y).get_support(indices=True)
    array([3, 7])
    """

    def __init__(
        self,
        n_features: int | str = "auto",
        *,
        min_weight: float | None = None,
        distance: str = "euclidean",
        literal: bool = False,
        distance_weight: float | str = "auto",
        n_jobs: int | None = None,
        memory: int | str | None = None,
        scheduler: Any = None,
        work_dir: str | os.PathLike[str] | None = None,
        random_state: Any = None,
    ) -> None:
        self.n_features, self.min_weight = n_features, min_weight
        self.distance, self.literal, self.distance_weight = distance, literal, distance_weight
        self.n_jobs, self.memory, self.scheduler = n_jobs, memory, scheduler
        self.work_dir, self.random_state = work_dir, random_state

    def ranker(self) -> Ranker:
        return MSRDSettings(self.distance, self.literal, self.distance_weight)
