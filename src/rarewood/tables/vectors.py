"""Labels, groups and weights given in Python, checked and coded.

Several messages repeat scikit-learn's words, which its estimator checks and its users look for.
"""

from numbers import Real
from typing import Any

import numpy as np

from rarewood.errors import RarewoodError
from rarewood.tables.batch import Coded
from rarewood.tables.spelling import group_keys


def coded_targets(y: Any, n_rows: int, allow_missing: bool = False) -> tuple[Coded, ...]:
    """One `Coded` for a vector of labels, or one for each column of a 0/1 matrix."""
    labels = _vector(y.toarray() if hasattr(y, "toarray") else y, "y", n_rows, max_dimensions=2)
    if labels.ndim == 1:
        return (_coded(labels, allow_missing),)
    targets = tuple(_coded(column, allow_missing) for column in labels.T)
    if not targets or any(level not in (0, 1) for target in targets for level in target.levels):
        raise RarewoodError(
            f"y has shape {labels.shape}; give one label a row, or a 0/1 column for each label"
        )
    return targets


def coded_groups(groups: Any, n_rows: int) -> np.ndarray:
    """Each row's group as uint64. Rows without a group share one."""
    names = _vector(groups, "groups", n_rows)
    if names.dtype.kind in "iu":
        return group_keys(names)
    distinct, codes = _factorise(names)
    return group_keys(["" if _is_missing(name) else name for name in distinct])[codes]


def checked_weights(weights: Any, n_rows: int) -> np.ndarray:
    """Row weights as float32; one number serves every row."""
    if isinstance(weights, Real):
        weights = np.full(n_rows, weights)
    given = _vector(weights, "sample_weight", n_rows)
    try:
        with np.errstate(over="ignore"):
            values = given.astype(np.float32)
    except (TypeError, ValueError) as error:
        raise RarewoodError(f"sample_weight must hold numbers: {error}") from None
    if not np.isfinite(values).all():
        raise RarewoodError("sample_weight contains NaN or infinity; give each row a finite weight")
    if (values < 0).any():
        raise RarewoodError("Negative values in data passed to `sample_weight`; use 0 or more")
    if not values.any():
        raise RarewoodError("every sample weight is zero; give some rows a weight above zero")
    return values


def _vector(values: Any, name: str, n_rows: int, max_dimensions: int = 1) -> np.ndarray:
    try:
        array = np.asarray(values)
    except ValueError:
        raise RarewoodError(f"the rows of {name} differ in length") from None
    if array.dtype.kind == "U" and isinstance(values, list | tuple):
        array = np.array(values, object)  # NumPy would turn a NaN among words into "nan"
    if array.ndim == 2 and array.shape[1] == 1:
        array = array[:, 0]
    if not 1 <= array.ndim <= max_dimensions:
        raise RarewoodError(f"{name} should be a 1d array, got an array of shape {array.shape}")
    if len(array) != n_rows:
        raise RarewoodError(
            f"Found input variables with inconsistent numbers of samples: X has {n_rows} rows "
            f"and {name} has {len(array)}"
        )
    if array.dtype.kind == "c":
        raise RarewoodError(f"Complex data not supported: {name} holds complex numbers")
    return array


def _coded(labels: np.ndarray, allow_missing: bool) -> Coded:
    levels, codes = _factorise(labels)
    present = [level for level in levels if not _is_missing(level)]
    if len(present) < len(levels):
        if not allow_missing:
            raise RarewoodError("Input y contains NaN or None; leave out the rows without a label")
        kept = np.array([not _is_missing(level) for level in levels])
        codes = np.where(kept, kept.cumsum() - 1, -1).astype(np.int32)[codes]
    for level in present:
        if isinstance(level, float) and not level.is_integer():
            raise RarewoodError(
                f"Unknown label type: continuous. y holds {level}; classes are whole numbers, "
                "booleans or text"
            )
    if not any(all(isinstance(level, kind) for level in present) for kind in (str, int | float)):
        kinds = " and ".join(sorted({type(level).__name__ for level in present}))
        raise RarewoodError(f"Unknown label type: y holds {kinds}; use all numbers or all text")
    return Coded(codes, present)


def _factorise(values: np.ndarray) -> tuple[list[Any], np.ndarray]:
    """The distinct values as Python scalars, and each value's int32 position among them."""
    if values.dtype.kind in "biu" and len(values):
        low, high = int(values.min()), int(values.max())
        if low >= -128 and high < 1024:  # the usual labels need no sort
            shifted = values.astype(np.int32) - low
            found = np.bincount(shifted) > 0
            levels = (np.flatnonzero(found) + low).astype(values.dtype).tolist()
            return levels, shifted if found.all() else (found.cumsum(dtype=np.int32) - 1)[shifted]
    if values.dtype.kind in "biufU":
        distinct = np.unique(values)
        return distinct.tolist(), np.searchsorted(distinct, values).astype(np.int32)
    position: dict[Any, int] = {}
    try:
        codes = [position.setdefault(value, len(position)) for value in values.tolist()]
    except TypeError as error:
        raise RarewoodError(f"Unknown label type: {error}; give one value a row") from None
    levels = [value.item() if isinstance(value, np.generic) else value for value in position]
    return levels, np.array(codes, np.int32)


def _is_missing(value: Any) -> bool:
    return value is None or type(value).__name__ in ("NAType", "NaTType") or value != value
