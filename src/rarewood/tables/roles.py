"""Which of a table's columns are features, labels, groups, weights and identifiers."""

import fnmatch
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum
from functools import cached_property, lru_cache

from rarewood.errors import RarewoodError
from rarewood.tables.batch import Layout
from rarewood.tables.limits import MAX_COLUMNS
from rarewood.tables.options import Column, ReadOptions, listed
from rarewood.tables.schema import Schema

# What R and pandas call a column of row names that they wrote, or read back.
ROW_NAMES = ("", "Unnamed: 0", "__index_level_0__", "...1")


class Kind(Enum):
    """What a column holds. The value says why a column of the kind is no feature."""

    NUMBER = 1
    NOMINAL = 2
    IDENTIFIER = "unique identifiers"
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
    declared: bool = False  # whether the kinds are the source's own word, or guesses
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Plan:
    """A layout, and the position in the source of each of its columns."""

    layout: Layout
    features: tuple[int, ...]
    targets: tuple[int, ...] = ()
    group: int | None = None
    id: int | None = None
    weight: int | None = None


@lru_cache(maxsize=8)
def made_up_names(count: int) -> tuple[str, ...]:
    return tuple(f"x{j}" for j in range(count))


def some(names: Sequence[str], most: int = 8) -> str:
    """The first few names, quoted and shortened, for a message."""
    shown = ", ".join(repr(name[:60]) for name in names[:most])
    return shown if len(names) <= most else f"{shown} and {len(names) - most:,} more"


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


def folded(name: str) -> str:
    return " ".join(name.split()).casefold()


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


def plan_columns(header: Header, options: ReadOptions, schema: Schema | None) -> Plan:
    """Give each column its part. `options.labelled` has been settled to True or False."""
    names = Names(header.names, header.where)
    group, weight, row_id = map(names.find_one, (options.group, options.weight, options.id))
    targets = names.find_all(options.label)
    for j in {group, weight} & set(targets):
        raise RarewoodError(
            f"column {header.names[j]!r} cannot be both the label and something else"
        )
    ignored = {*names.find_all(options.ignore), *targets}
    group = header.group if group is None and header.group not in ignored else group
    weight = header.weight if weight is None and header.weight not in ignored else weight
    taken = {group, weight, row_id, *ignored}
    free = [j for j, kind in enumerate(header.kinds) if j not in taken and kind is not Kind.BLANK]
    notes = list(header.notes)
    if schema is None:
        if options.labelled and not targets:
            targets = _default_labels(header, free)
        features, nominal = _usable_features(header, free, targets, names, options, notes)
        feature_names = tuple(header.names[j] for j in features)
    else:
        features = _model_features(header, free, targets, names, schema)
        feature_names, nominal = schema.names, schema.nominal
        spare = sorted(set(free) - set(features))
        if options.labelled:
            targets = _model_labels(header, spare, targets, names, schema)
        if options.labelled and group is None and header.named:
            group = names.get(schema.group)
        if row_id is None and header.named:
            row_id = names.get(schema.id)
    if row_id is None:
        candidates = [j for j in free if header.kinds[j] is Kind.IDENTIFIER]
        row_id = next((j for j in candidates if j not in features and j not in targets), None)
    targets = targets if options.labelled else ()
    layout = Layout(
        feature_names,
        nominal,
        schema.targets if schema and targets else tuple(header.names[j] for j in targets),
        None if group is None else header.names[group],
        None if row_id is None else header.names[row_id] or "id",
        header.named if schema is None else schema.named,
        tuple(notes),
    )
    return Plan(layout, features, targets, group, row_id, weight)


def _default_labels(header: Header, free: list[int]) -> tuple[int, ...]:
    if declared := tuple(j for j in header.labels if j in free):
        return declared
    if header.label_doubt:
        raise RarewoodError(header.label_doubt)
    free = [j for j in free if header.names[j] not in ROW_NAMES]
    # Taking the last of several label_* columns alone would hand the model the others.
    start = len(free)
    while start and folded(header.names[free[start - 1]]).startswith("label_"):
        start -= 1
    labels = tuple(free[start:] or free[-1:])
    for j in labels:
        if header.kinds[j] not in USABLE:
            nominal = [header.names[k] for k in free if header.kinds[k] is Kind.NOMINAL]
            raise RarewoodError(
                f"the last column of {header.where}, {header.names[j]!r}, holds "
                f"{header.kinds[j].value}, not classes; name the label with --label"
                + (f" ({some(nominal)} hold categories)" if nominal else "")
            )
    return labels


def _usable_features(
    header: Header,
    free: list[int],
    targets: tuple[int, ...],
    names: Names,
    options: ReadOptions,
    notes: list[str],
) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """The feature columns, and the positions among them of the nominal ones."""
    forced, labels = set(names.find_all(options.nominal)), {*targets, *header.labels}
    features, nominal = [], []
    left_out: dict[Kind, list[str]] = {}
    for j in free:
        kind = Kind.NOMINAL if j in forced else header.kinds[j]
        if j in labels and (j in targets or len(header.labels) > 1):
            continue
        if kind not in USABLE:
            left_out.setdefault(kind, []).append(header.names[j] or "row names")
            continue
        if kind is Kind.NOMINAL:
            nominal.append(len(features))
        features.append(j)
    reasons = [f"Left out {some(columns)}: {kind.value}." for kind, columns in left_out.items()]
    if not features:
        raise RarewoodError(
            f"{header.where} has no feature to learn from: it needs a column of numbers or "
            f"categories beside the label, and has {some(header.names)}. {' '.join(reasons)}".strip()
        )
    notes += reasons
    return tuple(features), tuple(nominal)


def _model_features(
    header: Header, free: list[int], targets: tuple[int, ...], names: Names, schema: Schema
) -> tuple[int, ...]:
    """The column of each of a model's features: by name, or by position if a side has no names."""
    width = len(schema.names)
    if not header.named and len(free) == width:
        return tuple(free)
    found = [j for j in map(names.get, schema.names) if j is not None]
    if len(set(found)) == width and (
        header.named or all(header.kinds[j] is not Kind.IDENTIFIER for j in found)
    ):
        return tuple(found)
    if header.named and schema.named:
        absent = [name for name in schema.names if name not in set(header.names)]
        absent = [name for name in absent if names.get(name) is None] or absent
        raise RarewoodError(f"{header.where} lacks the model's column(s) {some(absent)}")
    if len(free) == width and header.kinds[free[0]] in USABLE:
        return tuple(free)
    usable = [j for j in free if header.kinds[j] in USABLE and j not in header.labels]
    if not targets and not header.labels and len(usable) == width + len(schema.targets):
        usable = usable[:width]
    if len(usable) != width:
        raise wrong_width(header.where, len(usable), schema)
    return tuple(usable)


def _model_labels(
    header: Header, spare: list[int], given: tuple[int, ...], names: Names, schema: Schema
) -> tuple[int, ...]:
    """The column of each of a model's targets."""
    count = len(schema.targets)
    named = tuple(j for j in map(names.get, schema.targets) if j is not None)
    if len(named) == count and set(named) <= set(given or spare):
        return named
    usable = [j for j in spare if header.kinds[j] in USABLE]
    if not given and not (header.named and schema.named):
        given = header.labels or tuple(usable[-count:])
    if len(given) != count:
        raise RarewoodError(
            f"{header.where} lacks the model's label column(s) {some(schema.targets)}; "
            "name the true labels with --label"
        )
    return given
