"""The task of the ensemble: fit one member, freeze it, and score held-out rows."""

import math
import time
import warnings
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import sklearn
from sklearn.exceptions import ConvergenceWarning

from rarewood.ensemble.bags import Supply, inline
from rarewood.ensemble.learners import Fitted
from rarewood.ensemble.pool import Member, Setting
from rarewood.predictors.model import Constant
from rarewood.predictors.preprocessor import Narrowed
from rarewood.store.view import View, score_rows

OUT_OF_TIME = "out of time"


@dataclass(frozen=True)
class Order:
    """What one trial is to do."""

    member: Member
    settings: tuple[Setting, ...]
    supply: Supply
    held: View | None = None  # the rows to score
    limits: Any = None  # of each class among them
    keep: bool = True  # return the models too
    start_by: float = math.inf  # later than this, it would not finish in time
    allowance: float = math.inf  # seconds, for a member that can stop


@dataclass(frozen=True)
class Trial:
    scores: np.ndarray | None = None  # float32 (n_settings, n_held_out, n_classes)
    models: list[Fitted] = field(default_factory=list)
    seconds: tuple[float, float] = (0.0, 0.0)  # to fit and to score
    importances: np.ndarray | None = None
    failure: str | None = None


def run_trial(order: Order) -> Trial:
    """A member's own error is reported in the result. A fault of the machine is raised, since a
    model that went on without the member would depend on it."""
    start = time.time()
    if start > order.start_by:
        return Trial(failure=OUT_OF_TIME)
    supply = replace(order.supply, deadline=min(order.supply.deadline, start + order.allowance))
    # Members stop after a set number of steps on purpose, and held-out scores judge the result.
    # Filters belong to the whole process, so no thread could lift this one for itself.
    warnings.filterwarnings("ignore", category=ConvergenceWarning)
    ours = order.member.family != "own"  # whose input and parameters need no checking
    try:
        with sklearn.config_context(assume_finite=ours, skip_parameter_validation=ours):
            models = _fit(order, supply)
        fitted = time.time()
        scores = None if order.held is None else _score(order, models)
    except (MemoryError, OSError):
        raise
    except Exception as error:
        return Trial(failure=f"failed with {type(error).__name__}: {error}"[:300])
    seconds = fitted - start, time.time() - fitted
    return Trial(scores, models if order.keep else [], seconds, models[-1].importances)


def _fit(order: Order, supply: Supply) -> list[Fitted]:
    """Models that take all the table's features and score all the problem's classes."""
    models, known = order.member.fit(supply, order.settings)
    if not models:
        shares = known + 1e-9
        return [Fitted(Constant(shares / shares.sum()))] * len(order.settings)
    if supply.columns is None and known.all():
        return models
    widened = []
    for model in models:
        importances = model.importances
        if importances is not None and supply.columns is not None:
            importances = np.bincount(supply.columns, importances, supply.view.n_features)
        widened.append(Fitted(Narrowed(model.scorer, supply.columns, known), importances))
    return widened


def _score(order: Order, models: list[Fitted]) -> np.ndarray:
    assert order.held is not None
    n_classes = len(order.supply.counts)
    # A two-class model of a many-class view fills the first two columns.
    padding = ((0, 0), (0, order.held.n_classes - n_classes))
    scorers = [lambda X, _, m=model: np.pad(m.scorer.scores(X), padding) for model in models]
    scores = score_rows(order.held, scorers, order.limits, inline())[1][:, :, :n_classes]
    if not np.isfinite(scores).all():
        raise ArithmeticError("its scores are not finite")
    return scores.astype(np.float32)
