"""From a method's name and the user's choices to an estimator."""

from typing import Any

from rarewood.errors import RarewoodError
from rarewood.estimators.base import PLACEMENT, RarewoodClassifier
from rarewood.estimators.loading import estimator_class


def make_estimator(method: str, paper: bool = False, **parameters: Any) -> RarewoodClassifier:
    """Parameters override the method's defaults, or with `paper` its published recipe."""
    kind = estimator_class(method)
    if paper and not hasattr(kind, "paper"):
        raise RarewoodError("--paper needs --method rosefw or --method pths")
    known = sorted(kind().get_params(deep=False).keys() - set(PLACEMENT))
    for name in parameters.keys() - set(known):
        raise RarewoodError(f"method {method} has no setting {name}; it has {', '.join(known)}")
    estimator = (kind.paper if paper else kind)(**parameters)
    estimator.check_settings()
    return estimator
