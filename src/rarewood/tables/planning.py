"""Which of a source's columns are features, labels, groups, weights and identifiers."""

from dataclasses import dataclass

from rarewood.errors import RarewoodError
from rarewood.tables.batch import Layout
from rarewood.tables.header import (
    LABEL_NAMES,
    ROW_NAMES,
    USABLE,
    Header,
    Kind,
    Names,
    left_out,
    some,
    wrong_width,
)
from rarewood.tables.kinds import ends_in_id
from rarewood.tables.options import ReadOptions
from rarewood.tables.schema import Schema
from rarewood.tables.spelling import folded


@dataclass(frozen=True)
class Plan:
    """A layout, and the position in the source of each of its columns."""

    layout: Layout
    features: tuple[int, ...]
    targets: tuple[int, ...] = ()
    group: int | None = None
    id: int | None = None
    weight: int | None = None


def plan_columns(header: Header, options: ReadOptions, schema: Schema | None) -> Plan:
    """Give each column its part. `options.labelled` has been settled to True or False."""
    names = Names(header.names, header.where)
    group, weight, row_id = map(names.find_one, (options.group, options.weight, options.id))
    targets = names.find_all(options.label)
    for shared in set(targets).intersection((group, weight)):
        raise RarewoodError(
            f"column {header.names[shared]!r} is the label, so not a group or weight"
        )
    for j in (*targets, group, weight, row_id, *names.find_all(options.nominal)):
        if j is not None and header.kinds[j] is Kind.OTHER:
            raise RarewoodError(f"column {header.names[j]!r} holds {Kind.OTHER.value}")
    ignored = {*names.find_all(options.ignore), *targets}
    group = header.group if group is None and header.group not in ignored else group
    weight = header.weight if weight is None and header.weight not in ignored else weight
    taken = {group, weight, row_id, *ignored}
    free = [j for j, kind in enumerate(header.kinds) if j not in taken and kind is not Kind.BLANK]
    notes = list(header.notes)
    if schema is None:
        if options.labelled and not targets:
            targets = _default_labels(header, free, notes)
        features, nominal = _usable_features(header, free, targets, names, options, notes)
        feature_names = tuple(header.names[j] for j in features)
        if group is None and (ids := list(filter(ends_in_id, feature_names))):
            notes.append(f"Learning from {some(ids)}; if that names related rows, give --group.")
    else:
        features = _model_features(header, free, targets, names, schema, notes)
        feature_names, nominal = schema.names, schema.nominal
        for j in sorted(set(features).intersection(names.find_all(options.ignore)))[:1]:
            raise RarewoodError(f"the model needs column {header.names[j]!r}; it cannot be ignored")
        spare = sorted(set(free) - set(features))
        if options.labelled:
            targets = _model_labels(header, spare, targets, names, schema)
        if options.labelled and group is None and header.named:
            group = names.get(schema.group)
        if options.labelled and weight is None and header.named:
            weight = found if (found := names.get(schema.weight)) in spare else None
        if row_id is None and header.named:
            row_id = names.get(schema.id)
    if row_id is None:
        candidates = [j for j in free if header.kinds[j] is Kind.IDENTIFIER]
        used = {*targets, *features} - {features[k] for k in (schema.unused if schema else ())}
        row_id = next((j for j in candidates if j not in used), None)
    targets = targets if options.labelled else ()
    layout = Layout(
        feature_names,
        nominal,
        schema.targets if schema and targets else tuple(header.names[j] for j in targets),
        None if group is None else header.names[group],
        None if row_id is None else header.names[row_id] or "id",
        header.named if schema is None else schema.named,
        tuple(notes),
        None if weight is None else header.names[weight],
    )
    return Plan(layout, features, targets, group, row_id, weight)


def _default_labels(header: Header, free: list[int], notes: list[str]) -> tuple[int, ...]:
    if declared := tuple(j for j in header.labels if j in free):
        return declared
    if header.label_doubt:
        raise RarewoodError(header.label_doubt)
    free = [j for j in free if header.names[j] not in ROW_NAMES]
    # Taking the last of several label_* columns alone would hand the model the others.
    start = len(free)
    while start and folded(header.names[free[start - 1]]).startswith("label_"):
        start -= 1
    if start < len(free) or not free:
        return tuple(free[start:])
    last = free[-1]
    named = [j for j in free if folded(header.names[j]) in LABEL_NAMES]
    if header.kinds[last] in USABLE:
        if named and last not in named:
            notes.append(
                f"The label is the last column, not {header.names[named[0]]!r}; see --label."
            )
        return (last,)
    if len(named) == 1:
        return (named[0],)
    nominal = [header.names[j] for j in free if header.kinds[j] is Kind.NOMINAL]
    raise RarewoodError(
        f"the last column of {header.where}, {header.names[last]!r}, holds "
        f"{header.kinds[last].value}, not classes; name the label with --label"
        + (f" ({some(nominal)} hold categories)" if nominal else "")
    )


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
    features: list[int] = []
    nominal = []
    unusable = {}
    for j in free:
        kind = Kind.NOMINAL if j in forced else header.kinds[j]
        if j in labels and (j in targets or len(header.labels) > 1):
            continue
        if kind not in USABLE:
            unusable[j] = kind
            continue
        if kind is Kind.NOMINAL:
            nominal.append(len(features))
        features.append(j)
    reasons = left_out(header.names, unusable)
    if not features:
        problem = (
            f"{header.where} has no feature to learn from: it needs a column of numbers or "
            f"categories beside the label, and has {some(header.names)}."
        )
        raise RarewoodError(" ".join([problem, *reasons]))
    notes += reasons
    return tuple(features), tuple(nominal)


def _model_features(
    header: Header,
    free: list[int],
    targets: tuple[int, ...],
    names: Names,
    schema: Schema,
    notes: list[str],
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
        present = set(header.names)
        absent = [name for name in schema.names if name not in present]
        absent = [name for name in absent if names.get(name) is None] or absent
        raise RarewoodError(f"{header.where} lacks the model's column(s) {some(absent)}")
    if len(free) == width and header.kinds[free[0]] in USABLE:
        return tuple(free)
    usable = [j for j in free if header.kinds[j] in USABLE and j not in header.labels]
    labels_last = not (targets or header.labels or header.label_doubt)
    if labels_last and len(usable) == width + len(schema.targets):
        notes.append("Matched the model's features by position, with the label last.")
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
