"""From a method's name and the user's choices to an estimator."""

from typing import Any, TypeVar

from rarewood.errors import RarewoodError
from rarewood.estimators.base import PLACEMENT, RarewoodClassifier
from rarewood.estimators.loading import estimator_class

T = TypeVar("T", bound=Any)


def make_estimator(method: str, paper: bool, parameters: dict[str, Any]) -> RarewoodClassifier:
    """Parameters override the method's defaults, or with `paper` its published recipe."""
    kind = estimator_class(method)
    if paper and not hasattr(kind, "paper"):
        raise RarewoodError("--paper needs --method rosefw or --method pths")
    return configured(kind.paper() if paper else kind(), method, parameters)


def configured(estimator: T, method: str, parameters: dict[str, Any]) -> T:
    """The estimator with these parameters; bad ones are refused before any reading."""
    known = sorted(estimator.get_params(deep=False).keys() - set(PLACEMENT))
    for name in sorted(parameters.keys() - set(known)):
        raise RarewoodError(f"method {method} has no setting {name}; it has {', '.join(known)}")
    estimator.set_params(**parameters).check_settings()
    return estimator
