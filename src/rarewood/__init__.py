"""Find rare classes in large biological tables and sequences."""

import importlib
from typing import Any

__version__ = "0.2.0"

# Imported on first use, so that `rarewood predict` and `--help` never load scikit-learn.
_HOMES = {
    "DEFWSelector": "estimators.selectors",
    "ForestClassifier": "estimators.forest",
    "MSRDSelector": "estimators.selectors",
    "PTHSClassifier": "estimators.pths",
    "ROSEFWClassifier": "estimators.rosefw",
    "RarewoodError": "errors",
    "SequenceEncoder": "estimators.encoder",
    "load": "estimators.loading",
    "read_sequences": "bio.sequences.given",
}

__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'rarewood' has no attribute {name!r}")
    return getattr(importlib.import_module(f"rarewood.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
