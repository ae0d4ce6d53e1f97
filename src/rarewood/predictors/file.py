"""The model file: a zip of one JSON document and the `.npy` arrays that it names."""

import importlib
import json
import math
import os
import pkgutil
import tokenize
import zipfile
import zlib
from pathlib import Path
from typing import Any

import numpy as np

import rarewood.predictors
from rarewood import __version__
from rarewood.errors import RarewoodError
from rarewood.outputs import atomic
from rarewood.plain import pack, require, unpack
from rarewood.predictors.model import Model

# Each format only adds kinds, and fields with defaults, to the one before.
FORMAT = 2
_DOCUMENT = "model.json"


def write_model(model: Model, path: str | os.PathLike[str]) -> None:
    """Save the model; an older file at `path` stays whole until the new one is."""
    arrays: list[np.ndarray] = []

    def set_aside(value: Any) -> Any:
        if isinstance(value, np.generic):
            return value.item()
        if not isinstance(value, np.ndarray) or value.dtype.hasobject:
            raise RarewoodError(f"cannot save a {type(value).__name__} in a model file")
        arrays.append(value)
        return {"$array": len(arrays) - 1}

    document = {"format": FORMAT, "rarewood": __version__, "model": pack(model)}
    text = json.dumps(document, default=set_aside)
    # Members are stored as they are and carry no date, so that they load at the disk's speed and
    # equal models give equal files.
    with atomic(path) as scratch, zipfile.ZipFile(scratch, "w") as archive:
        archive.writestr(zipfile.ZipInfo(_DOCUMENT), text)
        for number, array in enumerate(arrays):
            with archive.open(zipfile.ZipInfo(f"{number}.npy"), "w", force_zip64=True) as member:
                np.save(member, np.asarray(array, order="C"), allow_pickle=False)


def is_model_file(path: str | os.PathLike[str]) -> bool:
    """Whether the file begins as a model does, even if it is damaged further on."""
    if not Path(path).is_file():
        return False
    with Path(path).open("rb") as file:
        start = file.read(30 + len(_DOCUMENT))
    return start.startswith(b"PK") and start.endswith(_DOCUMENT.encode())


def read_model(path: str | os.PathLike[str]) -> Model:
    """Load a model, and check all of it before any kernel can touch it."""
    for module in pkgutil.iter_modules(rarewood.predictors.__path__):
        importlib.import_module(f"rarewood.predictors.{module.name}")  # defines its kinds
    with Path(path).open("rb") as file:
        try:
            model = unpack(_read_document(zipfile.ZipFile(file), os.fstat(file.fileno()).st_size))
            require(isinstance(model, Model), "it holds something else")
        except RarewoodError as error:
            raise RarewoodError(f"{path}: {error}") from None
        except (
            zipfile.BadZipFile, zlib.error, EOFError, LookupError, OSError, RuntimeError,
            SyntaxError, tokenize.TokenError, TypeError, ValueError,
        ) as error:  # fmt: skip
            raise RarewoodError(f"{path} is not a whole Rarewood model file ({error})") from None
    return model


def _read_document(archive: zipfile.ZipFile, file_bytes: int) -> Any:
    unpacked = sum(member.file_size for member in archive.infolist())
    require(unpacked <= 100 * file_bytes, "it unpacks to far more than a model would")
    text = archive.read(_DOCUMENT)
    arrays: dict[int, np.ndarray] = {}

    def fetch(entry: dict[str, Any]) -> Any:
        if entry.keys() != {"$array"}:
            return entry
        number = entry["$array"]
        if number not in arrays:
            arrays[number] = _read_array(archive, f"{number}.npy")
        return arrays[number]

    document = json.loads(text, object_hook=fetch)
    if document["format"] not in range(1, FORMAT + 1):
        raise RarewoodError(
            f"it has format {document['format']}, from Rarewood {document['rarewood']}; "
            f"this is {__version__}, which reads formats up to {FORMAT}. Upgrade Rarewood"
        )
    return document["model"]


def _read_array(archive: zipfile.ZipFile, name: str) -> np.ndarray:
    with archive.open(name) as member:
        np.lib.format.read_magic(member)
        shape, _, dtype = np.lib.format.read_array_header_1_0(member)
        size = math.prod(shape) * dtype.itemsize
        require(size == archive.getinfo(name).file_size - member.tell(), f"{name} is cut")
        member.seek(0)
        return np.asarray(np.lib.format.read_array(member, allow_pickle=False), order="C")
