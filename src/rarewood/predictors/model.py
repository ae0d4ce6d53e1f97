"""Everything that a trained model holds, from the column schema to the threshold."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from rarewood.hashing import GOLDEN, mixed
from rarewood.plain import Plain, require, require_array
from rarewood.predictors.decision import Curve, Decision
from rarewood.predictors.scorer import Scorer
from rarewood.tables.batch import Matrix
from rarewood.tables.schema import Schema

REMEMBERED_GROUPS = 50_000


def group_hashes(groups: np.ndarray) -> np.ndarray:
    """What a model keeps of its groups, and so part of the format."""
    return mixed(groups, GOLDEN)


def _among(ordered: np.ndarray, values: np.ndarray) -> np.ndarray:
    return np.searchsorted(ordered, values) < np.searchsorted(ordered, values, "right")


@dataclass(frozen=True)
class Head(Plain, kind="head"):
    """The model of one label column."""

    scorer: Scorer
    decision: Decision
    validation: dict[str, Any]  # held-out figures, or why there are none
    details: dict[str, Any] = field(default_factory=dict)  # the method's own account, as JSON
    importances: np.ndarray | None = None  # float64 (n_features,), adding up to 1
    curves: tuple[Curve, ...] = ()  # held out: the positive class's, or one for each class

    def probabilities(self, X: Matrix) -> np.ndarray:
        return self.decision.calibration.probabilities(self.scorer.scores(X))


@dataclass(frozen=True)
class Constant(Scorer, kind="constant"):
    """The same shares for every row: all that a label with one observed value allows."""

    shares: np.ndarray

    def scores(self, X: Matrix) -> np.ndarray:
        return np.tile(self.shares, (X.shape[0], 1))

    def check_shape(self, n_features: int, n_classes: int) -> None:
        require_array(self.shares, "constant shares", np.float64, n_classes)


@dataclass(frozen=True)
class Training(Plain, kind="training"):
    """What a model remembers of its training rows. It holds none of them."""

    summary: dict[str, Any]  # counts and notes, as JSON
    typical: np.ndarray  # float32 (n_features,): each median or commonest level
    hashes: np.ndarray  # uint64, sorted: of all distinct rows whose hash is at most `hash_limit`
    hash_limit: int
    groups: np.ndarray | None = None  # uint64, sorted: the least `group_hashes` of named groups

    def knows(self, hashes: np.ndarray) -> np.ndarray:
        """Whether each row is one of the remembered training rows."""
        return _among(self.hashes, hashes)

    def knows_groups(self, groups: np.ndarray) -> np.ndarray:
        """Whether each of these is one of the remembered groups."""
        if self.groups is None:
            return np.zeros(len(groups), bool)
        return _among(self.groups, group_hashes(groups))

    def check(self) -> None:
        require_array(self.hashes, "row hashes", np.uint64, None)
        if self.groups is not None:
            require_array(self.groups, "group hashes", np.uint64, None)
        require(0 < self.hash_limit < 1 << 64, "bad hash limit")


@dataclass(frozen=True)
class Model(Plain, kind="model"):
    method: str  # "forest", "rosefw" or "pths"
    parameters: dict[str, Any]  # the estimator's
    schema: Schema
    heads: tuple[Head, ...]  # one for each of the schema's targets
    training: Training
    encoder: dict[str, Any] | None = None  # a packed encoder, which `rarewood.bio` unpacks

    @property
    def importances(self) -> np.ndarray | None:
        found = [head.importances for head in self.heads if head.importances is not None]
        return np.mean(found, axis=0) if found else None

    def check(self) -> None:
        require(len(self.heads) == len(self.schema.targets) > 0, "heads and labels disagree")
        n_features = len(self.schema.names)
        require_array(self.training.typical, "typical values", np.float32, n_features)
        for head, classes in zip(self.heads, self.schema.classes, strict=True):
            require(all(isinstance(label, str | int | float) for label in classes), "bad labels")
            head.scorer.check_shape(n_features, len(classes))
            require(len(head.decision.calibration.offsets) == len(classes), "bad calibration")
            if head.importances is not None:
                require_array(head.importances, "importances", np.float64, n_features)
