"""A source's columns: their names and kinds, and how users and messages refer to them."""

import fnmatch
import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import Enum
from functools import cached_property, lru_cache

from rarewood.errors import RarewoodError
from rarewood.tables.limits import MAX_COLUMNS
from rarewood.tables.options import Column, listed
from rarewood.tables.schema import Schema
from rarewood.tables.spelling import folded

# What R and pandas call a column of row names that they wrote, or read back.
ROW_NAMES = ("", "Unnamed: 0", "__index_level_0__", "...1")
LABEL_NAMES = ("class", "label", "target")


class Kind(Enum):
    """What a column holds. The value says why a column of the kind is no feature."""

    NUMBER = 1
    NOMINAL = 2
    IDENTIFIER = "unique identifiers, or nearly so"
    TEXT = "free text"
    DATE = "dates or times"
    OTHER = "neither numbers nor categories"
    IGNORED = "not inputs, by the header"
    BLANK = "no name and no values"


USABLE = (Kind.NUMBER, Kind.NOMINAL)


@dataclass(frozen=True)
class Header:
    """What a source says of its columns, or what its first rows show."""

    where: str  # the source, as messages name it
    names: tuple[str, ...]
    kinds: tuple[Kind, ...]
    named: bool = True
    labels: tuple[int, ...] = ()  # the label columns, if the source declares them
    label_doubt: str = ""  # why the last column must not be taken for the label
    group: int | None = None
    weight: int | None = None
    # Where kinds are guesses: whether a column's first numbers could stand for categories.
    holds_codes: Callable[[str], bool] | None = None
    notes: tuple[str, ...] = ()

    def with_kind(self, kind: Kind, columns: Iterable[int | None]) -> "Header":
        chosen = set(columns)
        return replace(
            self, kinds=tuple(kind if j in chosen else k for j, k in enumerate(self.kinds))
        )


@lru_cache(maxsize=8)
def made_up_names(count: int) -> tuple[str, ...]:
    return tuple(f"x{j}" for j in range(count))


def some(names: Sequence[str], most: int = 8) -> str:
    """The first few names, quoted and shortened, for a message."""
    shown = ", ".join(repr(name[:60]) for name in names[:most])
    return shown if len(names) <= most else f"{shown} and {len(names) - most:,} more"


def left_out(names: Sequence[str], kinds: Mapping[int, Kind]) -> tuple[str, ...]:
    """Notes that name the columns at these positions, and say why they are no features."""
    by_kind: dict[Kind, list[str]] = {}
    for j, kind in kinds.items():
        by_kind.setdefault(kind, []).append(names[j] or "row names")
    return tuple(f"Left out {some(columns)}: {kind.value}." for kind, columns in by_kind.items())


def wrong_width(where: str, width: int, schema: Schema) -> RarewoodError:
    return RarewoodError(
        f"{where} has {width} features, but Rarewood is expecting {len(schema.names)} features "
        "as input; give the columns that the model was trained on"
    )


def check_width(width: int, where: str) -> None:
    if width > MAX_COLUMNS:
        raise RarewoodError(
            f"{where} has {width:,} columns and the limit is {MAX_COLUMNS:,}; "
            "a table has a row for each example and a column for each feature"
        )


def check_names(names: Sequence[str], where: str) -> None:
    """Refuse too many columns, and a name that two columns share."""
    check_width(len(names), where)
    if len(set(names)) < len(names):
        repeated = [name for name, n in Counter(names).items() if n > 1]
        raise RarewoodError(f"{where}: more than one column is named {some(repeated)}; rename them")


class Names:
    """Finds columns the way users refer to them."""

    def __init__(self, names: Sequence[str], where: str) -> None:
        self.names, self.where = names, where

    @cached_property
    def _exact(self) -> dict[str, int]:
        return {name: j for j, name in enumerate(self.names)}

    @cached_property
    def _folded(self) -> dict[str, int | None]:
        found: dict[str, int | None] = {}
        for j, name in enumerate(map(folded, self.names)):
            found[name] = None if name in found else j
        return found

    def get(self, name: str | None) -> int | None:
        """The column of this name, or the only one that differs from it by case and spaces."""
        if name is None:
            return None
        return self._exact[name] if name in self._exact else self._folded.get(folded(name))

    def find_all(self, columns: Column | Sequence[Column] | None) -> tuple[int, ...]:
        return tuple(dict.fromkeys(j for column in listed(columns) for j in self._find(column)))

    def find_one(self, column: Column | None) -> int | None:
        found = self.find_all(column)
        if len(found) > 1:
            raise RarewoodError(f"{column!r} matches several columns of {self.where}; name one")
        return found[0] if found else None

    def _find(self, column: Column) -> list[int]:
        count = len(self.names)
        if not isinstance(column, str):
            if -count <= column < count:
                return [int(column) % count]
        elif (j := self.get(column)) is not None:
            return [j]
        elif re.fullmatch("[0-9]{1,9}", column) and 1 <= int(column) <= count:
            return [int(column) - 1]
        elif matches := fnmatch.filter(self.names, column):
            return [self._exact[name] for name in matches]
        elif "," in column:
            return [j for piece in column.split(",") for j in self._find(piece)]
        raise RarewoodError(
            f"{self.where} has no column {column!r}; its columns are {some(self.names)}"
        )
