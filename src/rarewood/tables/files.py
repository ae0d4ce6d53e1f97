"""Files, globs and folders of shards as one table."""

import glob
import os
import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from rarewood.errors import RarewoodError
from rarewood.tables.batch import Table
from rarewood.tables.formats.detect import open_sources
from rarewood.tables.formats.reading import Reading, Source
from rarewood.tables.header import Header, some
from rarewood.tables.kinds import mixed_note
from rarewood.tables.options import ReadOptions, listed
from rarewood.tables.planning import plan_columns
from rarewood.tables.schema import Schema

# What lies beside shards without being one.
_NOT_SHARDS = re.compile(
    r"[._~].*|(readme|licen[cs]e).*|.*\.(md|crc|json|xml|header|info|log|rw)", re.I
)


def find_files(source: Any) -> list[str]:
    """The absolute paths that paths, globs and folders stand for; part-2 comes before part-10."""
    files: list[str] = []
    for item in source if isinstance(source, list | tuple) else [source]:
        # Path's own methods raise for names such as ~$data.xlsx, and take "" for this folder.
        path = os.path.expanduser(item)  # noqa: PTH111
        pattern = glob.escape(path) if os.path.exists(path) else path  # noqa: PTH110
        matches = list(map(Path, glob.glob(pattern, recursive=True)))  # noqa: PTH207
        if not matches:
            raise RarewoodError(f"no such file: {os.fspath(item)[:300]}")
        for match in sorted(matches, key=_natural):
            files += [
                str(file.absolute()) for file in (_shards(match) if match.is_dir() else [match])
            ]
    for file in files:
        if not Path(file).is_file():
            raise RarewoodError(
                f"{file} is a pipe or device; tables are read twice, so save it first"
            )
    return list(dict.fromkeys(files))


def _shards(folder: Path) -> list[Path]:
    found = [
        path for path in folder.iterdir() if path.is_file() and not _NOT_SHARDS.fullmatch(path.name)
    ]
    if not found:
        raise RarewoodError(
            f"the folder {folder} holds no table; for files in folders below it, give a pattern "
            f"such as '{folder}/*/*.parquet'"
        )
    return sorted(found, key=_natural)


def _natural(path: Path) -> list[Any]:
    pieces = re.split("([0-9]+)", str(path))
    return [(int(piece), piece) if k % 2 else piece for k, piece in enumerate(pieces)]


def open_files(source: Any, options: ReadOptions, schema: Schema | None) -> Table:
    if options.header is not None and os.path.isfile(options.header):  # noqa: PTH113
        options = replace(options, header=Path(options.header).absolute())  # for other machines
    paths = tuple(find_files(source))
    return _table(paths, *_describe(paths, options, schema), options, schema)


def _describe(
    paths: tuple[str, ...], options: ReadOptions, schema: Schema | None
) -> tuple[list[Source], Header]:
    try:
        first, *others = sources = _with_rows(paths, options, schema)
        return sources, first.header([other for other in others if type(other) is type(first)])
    except OSError as error:
        problem = error.strerror or error
        raise RarewoodError(f"cannot read {error.filename or paths[0]}: {problem}") from None


def _table(
    paths: tuple[str, ...],
    sources: list[Source],
    header: Header,
    options: ReadOptions,
    schema: Schema | None,
    late: tuple[str, ...] = (),
) -> Table:
    """`late` names columns that an earlier reading found to be nominal, far down the file."""
    if late:
        header = replace(header, notes=(*header.notes, mixed_note(some(late))))
    plan = plan_columns(header, replace(options, nominal=(*listed(options.nominal), *late)), schema)
    guessed = schema is None and header.holds_codes is not None
    reopen = partial(_reopen, paths, options, late) if guessed else None
    reading = Reading(header.names, plan, schema is not None, reopen)
    n_rows = [source.n_rows() for source in sources]
    largest = sources[n_rows.index(max(n_rows))]
    return Table(
        plan.layout,
        [part for source in sources for part in source.parts(reading)],
        sum(n_rows) * len(plan.features),
        paths,
        largest.part_bytes(reading),
    )


def _reopen(
    paths: tuple[str, ...], options: ReadOptions, before: tuple[str, ...], found: tuple[str, ...]
) -> Table | None:
    sources, header = _describe(paths, options, None)
    late = tuple(filter(header.holds_codes, found))
    return _table(paths, sources, header, options, None, (*before, *late)) if late else None


def _with_rows(paths: Sequence[str], options: ReadOptions, schema: Schema | None) -> list[Source]:
    """The files that have rows, all with the same columns."""
    sources = open_sources([path for path in paths if Path(path).stat().st_size], options, schema)
    for source in sources[1:]:
        if source.names == sources[0].names:
            continue
        theirs, ours = set(source.names), set(sources[0].names)
        absent = [name for name in sources[0].names if name not in theirs]
        extra = [name for name in source.names if name not in ours]
        if absent or extra:
            lists = [
                f"{verb} {some(names)}"
                for verb, names in (("lacks", absent), ("adds", extra))
                if names
            ]
            raise RarewoodError(
                f"{getattr(source, 'where', source.path)}: the columns differ from those of "
                f"{sources[0].path}: this file {' and '.join(lists)}"
            )
    sources = [source for source in sources if source.n_rows()]
    if not sources:
        raise RarewoodError(f"{paths[0]} has no rows")
    return sources
