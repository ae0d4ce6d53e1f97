"""Fitted objects as plain data: what a model file may hold, and how it is checked."""

import dataclasses
from types import UnionType
from typing import Any, ClassVar, get_args, get_origin

import numpy as np

from rarewood.errors import RarewoodError


class Plain:
    """Base of frozen dataclasses whose fields are arrays, JSON values or other `Plain` objects.

    `kind` is the name under which a class is saved, so it and the field names are part of the
    model format. Sequences come back as tuples.
    """

    kind: ClassVar[str]
    kinds: ClassVar[dict[str, type["Plain"]]] = {}

    def __init_subclass__(cls, kind: str = "") -> None:
        if kind:
            cls.kind = kind
            Plain.kinds[kind] = cls

    def check(self) -> None:
        """Raise through `require` unless the fields are consistent and safe for the kernels."""

    def __getstate__(self) -> dict[str, Any]:
        """Only the fields: what has been cached since must not change a fingerprint."""
        return {f.name: getattr(self, f.name) for f in dataclasses.fields(self)}  # type: ignore[arg-type]


def require(condition: object, what: str) -> None:
    """Refuse a damaged model. `what` says which part is wrong."""
    if not condition:
        raise RarewoodError(f"the model is damaged: {what}")


def require_array(array: object, name: str, dtype: Any, *shape: int | None) -> None:
    """Require an array of this type and shape; None stands for any length."""
    require(
        isinstance(array, np.ndarray)
        and array.dtype == dtype
        and array.ndim == len(shape)
        and all(want in (None, got) for want, got in zip(shape, array.shape, strict=True)),
        f"{name} has the wrong type or shape",
    )


def pack(value: Any) -> Any:
    """Turn `Plain` objects into nested dicts and lists, with arrays and JSON values as leaves."""
    if isinstance(value, Plain):
        fields = dataclasses.fields(value)  # type: ignore[arg-type]
        return {"$kind": value.kind} | {f.name: pack(getattr(value, f.name)) for f in fields}
    if isinstance(value, dict):
        return {"$dict": value}
    if isinstance(value, tuple | list):
        return [pack(item) for item in value]
    if isinstance(value, np.generic):
        return value.item()
    if value is None or isinstance(value, np.ndarray | str | int | float):
        return value
    raise RarewoodError(
        f"cannot save a {type(value).__name__}: a model file holds only arrays and text, "
        "never pickled objects"
    )


def unpack(value: Any) -> Any:
    """Undo `pack`, checking each object. The contents of a dict are left as they are."""
    if isinstance(value, list):
        return tuple(unpack(item) for item in value)
    if not isinstance(value, dict):
        return value
    if "$dict" in value:
        return value["$dict"]
    try:
        fields = {name: unpack(item) for name, item in value.items() if name != "$kind"}
        built = Plain.kinds[value["$kind"]](**fields)
        for field in dataclasses.fields(built):  # type: ignore[arg-type]
            fits = _has_type(getattr(built, field.name), field.type)
            require(fits, f"{field.name} of {built.kind} has the wrong type")
        built.check()
    except RarewoodError:
        raise
    except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
        raise RarewoodError(f"the model is damaged: bad {value.get('$kind')!r} entry") from error
    return built


def _has_type(value: Any, annotation: Any) -> bool:
    """Checks classes, unions and tuples of them; any other annotation passes."""
    origin, parts = get_origin(annotation), get_args(annotation)
    if origin is UnionType:
        return any(_has_type(value, part) for part in parts)
    if origin is tuple:
        return isinstance(value, tuple) and (
            ... not in parts or all(_has_type(item, parts[0]) for item in value)
        )
    kind = origin or annotation
    if kind is Any or not isinstance(kind, type):
        return True
    return isinstance(value, int | float if kind is float else kind)
