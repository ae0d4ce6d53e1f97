"""Estimators by the name of their method, and from a model file."""

import os
from typing import Any

import rarewood
from rarewood.errors import RarewoodError
from rarewood.predictors.file import read_model

METHODS = {"pths": "PTHSClassifier", "rosefw": "ROSEFWClassifier", "forest": "ForestClassifier"}


def estimator_class(method: str) -> Any:
    if method not in METHODS:
        raise RarewoodError(f"the method must be one of {', '.join(METHODS)}, not {method!r}")
    return getattr(rarewood, METHODS[method])


def load(path: str | os.PathLike[str]) -> Any:
    """The fitted estimator in a model file. Loading runs no code from the file."""
    model = read_model(path)
    estimator = estimator_class(model.method)()
    known = estimator.get_params(deep=False)
    saved = {name: value for name, value in model.parameters.items() if name in known}
    return estimator.set_params(**saved).adopt(model)
