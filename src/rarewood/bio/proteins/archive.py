"""Many chains in one Parquet file, a row each. docs/contacts.md lists the columns."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from rarewood.bio.profiles import AMINO_ACIDS, AnyPath
from rarewood.bio.proteins.chain import BACKBONE, Chain, complete_cb
from rarewood.errors import RarewoodError
from rarewood.outputs import atomic

_REQUIRED = ("id", "sequence", "profile")
_TEXTS = ("split", "dssp", "ss3", "psipred", "computed")
_XYZ = {atom: [f"{atom.lower()}_{axis}" for axis in "xyz"] for atom in (*BACKBONE, "CB")}
_COORDINATES = [name for names in _XYZ.values() for name in names]
_LISTS = ("profile", "asa", *_COORDINATES)
_PER_ANGSTROM = 1000
# DSSP's eight states as three. It writes coil as a blank, which other programs turn into "-".
_THREE_STATES = str.maketrans("GIBTSPL -", "HHECCCCCC")


def read_archive(path: AnyPath) -> list[Chain]:
    """Every chain of the file, in order."""
    try:
        return [_chain(row) for row in _rows(path)]
    except RarewoodError as error:
        raise RarewoodError(f"{path}: {error}") from error
    except (OSError, pa.ArrowException) as error:
        raise RarewoodError(f"cannot read {path} as a Parquet file of chains: {error}") from error


def _rows(path: AnyPath) -> Iterator[dict[str, Any]]:
    """The cells that are not null; lists come as float64 arrays with NaN for a null."""
    types = dict.fromkeys(("id", "sequence", *_TEXTS), pa.string())
    types |= dict.fromkeys(_LISTS, pa.list_(pa.float64()))
    types |= {"resolution": pa.float64(), "modified": pa.bool_()}
    with pq.ParquetFile(path) as file:
        found = file.schema_arrow.names
        if missing := [name for name in _REQUIRED if name not in found]:
            raise RarewoodError(f"not a file of chains: it has no column {', '.join(missing)}")
        for batch in file.iter_batches(256, columns=[name for name in types if name in found]):
            columns = {name: batch[name].cast(types[name]) for name in batch.column_names}
            for k in range(batch.num_rows):
                yield {
                    name: _cell(column[k]) for name, column in columns.items() if column[k].is_valid
                }


def _cell(cell: Any) -> Any:
    if isinstance(cell, pa.ListScalar):
        return cell.values.to_numpy(zero_copy_only=False)
    return cell.as_py()


def _chain(row: dict[str, Any]) -> Chain:
    name = row.get("id", "without an id")
    if missing := [column for column in _REQUIRED if column not in row]:
        raise RarewoodError(f"chain {name} has no {missing[0]}")
    sequence, profile = row["sequence"].upper(), row["profile"]
    if len(profile) != len(AMINO_ACIDS) * len(sequence) or not (np.abs(profile) < 1000).all():
        raise RarewoodError(
            f"the profile of chain {name} must hold 20 log-odds scores for each of its "
            f"{len(sequence)} residues; it has {np.count_nonzero(np.abs(profile) < 1000)}"
        )
    cb, backbone = _coordinates(row, name, sequence)
    ss3 = row["dssp"].translate(_THREE_STATES) if "dssp" in row else None
    for column in ("ss3", "psipred"):
        if stray := set(row.get(column, "")) - set("HEC-" if column == "ss3" else "HEC"):
            raise RarewoodError(f"{column} of chain {name} holds {min(stray)!r}, not H, E or C")
    return Chain(
        name,
        sequence,
        profile.reshape(-1, len(AMINO_ACIDS)).astype(np.float32),
        cb,
        backbone,
        ss3=row.get("ss3", ss3),
        asa=np.where(row["asa"] >= 0, row["asa"], np.nan).astype("f4") if "asa" in row else None,
        computed=tuple(row.get("computed", "").split()),
        psipred=row.get("psipred"),
        resolution=row.get("resolution"),
        modified=row.get("modified", False),
        split=row.get("split"),
    )


def _coordinates(row: dict[str, Any], name: str, sequence: str) -> tuple[Any, Any]:
    """C-beta and backbone coordinates in angstrom, or None for what the row lacks."""
    atoms = np.full((len(sequence), len(_XYZ), 3), np.nan)
    for k, column in enumerate(_COORDINATES):
        if column in row and len(row[column]) != len(sequence):
            raise RarewoodError(
                f"chain {name} has {len(sequence)} residues, but {len(row[column])} in {column}"
            )
        atoms[:, k // 3, k % 3] = row.get(column, np.nan) / _PER_ANGSTROM
    atoms[~np.isfinite(atoms).all(axis=2)] = np.nan
    backbone, cb = atoms[:, :-1], complete_cb(atoms, sequence)
    if np.isnan(cb).all():
        return None, None
    steps = np.linalg.norm(np.diff(cb, axis=0), axis=1)
    if np.isfinite(steps).any() and not 2 < (step := np.nanmedian(steps)) < 10:
        raise RarewoodError(
            f"neighbouring residues of chain {name} lie {step:.3g} angstrom apart; "
            "coordinates must be in thousandths of an angstrom"
        )
    return cb, None if np.isnan(backbone).all() else backbone.astype(np.float32)


def write_archive(chains: list[Chain], path: AnyPath) -> None:
    """Write chains so that `read_archive` gives them back, to a thousandth of an angstrom."""
    columns: dict[str, Any] = {
        name: pa.array([getattr(chain, name) for chain in chains], pa.string())
        for name in ("id", "split", "sequence", "ss3", "psipred")
    }
    columns["computed"] = [" ".join(chain.computed) for chain in chains]
    columns["resolution"] = pa.array([chain.resolution for chain in chains], pa.float32())
    columns["modified"] = [chain.modified for chain in chains]
    columns["profile"] = _lists([chain.profile.ravel() for chain in chains], pa.float32())
    columns["asa"] = _lists([chain.asa for chain in chains], pa.float32())
    for k, names in enumerate(_XYZ.values()):
        points = [_atom(chain, k) for chain in chains]
        for axis, name in enumerate(names):
            columns[name] = _lists([p if p is None else p[:, axis] for p in points], pa.int32())
    with atomic(path) as scratch:
        pq.write_table(pa.table(columns), scratch, compression="zstd")


def _atom(chain: Chain, k: int) -> np.ndarray | None:
    if k == len(BACKBONE):
        return None if chain.cb is None else np.rint(chain.cb * _PER_ANGSTROM)
    return None if chain.backbone is None else np.rint(chain.backbone[:, k] * _PER_ANGSTROM)


def _lists(arrays: list[Any], kind: Any) -> Any:
    cells = [a if a is None else pa.array(a, mask=np.isnan(a)).cast(kind) for a in arrays]
    return pa.array(cells, pa.list_(kind))
