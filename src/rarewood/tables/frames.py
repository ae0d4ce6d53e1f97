"""Data frames (pandas, Polars, Arrow) and arrays of Python objects as tables.

Columns become Arrow arrays, mostly without a copy. The numbers of a pandas frame stay where they
are, because pandas holds them in blocks that Arrow would have to take apart one column at a time.
"""

import numbers
import sys
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from rarewood.errors import RarewoodError
from rarewood.tables import kinds as judge
from rarewood.tables.batch import Matrix, Table
from rarewood.tables.columns import BadValue, FeatureReader
from rarewood.tables.header import USABLE, Header, Kind, Names, check_names, left_out, made_up_names
from rarewood.tables.limits import as_float32
from rarewood.tables.memory import Cells, Levels, memory_table, require_cells
from rarewood.tables.options import ReadOptions
from rarewood.tables.planning import Plan, plan_columns
from rarewood.tables.schema import Schema


class UnreadableCell(RarewoodError, TypeError):
    """A cell that is neither text nor a number; scikit-learn expects a `TypeError`."""


@dataclass(frozen=True)
class ArrowCells:
    """Feature columns in Arrow's memory."""

    columns: pa.Table
    nominal: tuple[int, ...]

    def __len__(self) -> int:
        return int(self.columns.num_rows)

    def __reduce__(self) -> tuple[Any, ...]:
        # An Arrow slice pickles its whole buffer; taking the rows leaves the others behind.
        return ArrowCells, (self.columns.take(np.arange(len(self))), self.nominal)

    def cut(self, rows: slice) -> "ArrowCells":
        return ArrowCells(self.columns[rows], self.nominal)

    def read(self, rows: np.ndarray | None) -> tuple[Matrix, Levels]:
        table = self.columns
        reader = FeatureReader(table.schema, range(table.num_columns), self.nominal)
        whole = table.combine_chunks().to_batches()[0]
        try:
            return reader.read(whole if rows is None else whole.take(rows))
        except BadValue as bad:
            raise RarewoodError(f"in X, {bad}") from None


@dataclass(frozen=True)
class PandasCells:
    """The numeric features as a pandas frame, and the others, at positions `other_at`, in Arrow."""

    numeric: Any
    nullable: bool
    other: ArrowCells | None
    other_at: np.ndarray

    def __len__(self) -> int:
        return len(self.numeric)

    def cut(self, rows: slice) -> "PandasCells":
        other = None if self.other is None else self.other.cut(rows)
        return replace(self, numeric=self.numeric.iloc[rows], other=other)

    def read(self, rows: np.ndarray | None) -> tuple[Matrix, Levels]:
        frame = self.numeric if rows is None else self.numeric.iloc[rows]
        with np.errstate(over="ignore"):
            # Asking for NaN costs a copy, which NumPy's own types do not need.
            missing = {"na_value": np.nan} if self.nullable else {}
            values = as_float32(frame.to_numpy(np.float32, **missing))
        if self.other is None:
            return values, {}
        others, levels = self.other.read(rows)
        X = np.empty((len(frame), values.shape[1] + others.shape[1]), np.float32, order="F")
        X[:, self.other_at] = others
        X[:, np.delete(np.arange(X.shape[1]), self.other_at)] = values
        return X, {int(self.other_at[k]): names for k, names in levels.items()}


class _ArrowFrame:
    """Polars, Arrow, anything else that Narwhals knows, and object arrays."""

    def __init__(self, source: Any) -> None:
        self.named = not isinstance(source, np.ndarray)
        if self.named:
            import narwhals

            if isinstance(source, pa.RecordBatch):
                source = pa.Table.from_batches([source])
            frame = narwhals.from_native(source) if not isinstance(source, pa.Table) else None
            self.table = source if frame is None else frame.lazy().collect().to_arrow()
        else:
            columns = [_from_objects(column) for column in source.T]
            self.table = pa.table(columns, list(made_up_names(len(columns))))
        self.names = tuple(self.table.column_names)
        self.shape = self.table.shape

    def kinds(self) -> list[Kind]:
        return judge.kinds_of_typed(self.table.schema, self.table[: judge.SAMPLE_ROWS], False)

    def column(self, j: int) -> pa.ChunkedArray:
        return self.table.column(j)

    def cells(self, plan: Plan, blank: set[int]) -> Cells:
        table = self.table
        for j in blank:
            table = table.set_column(j, self.names[j], pa.nulls(table.num_rows, pa.string()))
        return ArrowCells(table.select(plan.features), plan.layout.nominal)


class _PandasFrame:
    def __init__(self, source: Any) -> None:
        self.frame, self.shape = source, source.shape
        names = source.columns.tolist()
        self.named = any(isinstance(name, str) for name in names)
        self.names = tuple(map(str, names)) if self.named else made_up_names(len(names))
        self.types = source.dtypes.tolist()

    @cached_property
    def _converted(self) -> dict[int, pa.ChunkedArray]:
        """The columns that are not numbers."""
        plain = [kind.kind in "biuf" for kind in self.types]
        return {j: self._convert(j) for j, is_plain in enumerate(plain) if not is_plain}

    def _convert(self, j: int) -> pa.ChunkedArray:
        series = self.frame.iloc[:, j]
        if series.dtype.kind == "c":
            raise RarewoodError(f"Complex data not supported: column {self.names[j]!r}")
        if hasattr(series, "sparse"):
            series = series.sparse.to_dense()
        if series.dtype != object:
            with suppress(pa.ArrowException):  # categories of mixed types, or big-endian numbers
                return pa.table([pa.array(series)], ["values"]).column(0)
        return pa.chunked_array([_from_objects(series.to_numpy(object, na_value=None))])

    def kinds(self) -> list[Kind]:
        judged = sorted({*self._converted, *judge.identifier_candidates(self.names)})
        sample = pa.table(
            [self.column(j)[: judge.SAMPLE_ROWS] for j in judged], [self.names[j] for j in judged]
        )
        kinds = dict(zip(judged, judge.kinds_of_typed(sample.schema, sample, False), strict=True))
        return [kinds.get(j, Kind.NUMBER) for j in range(len(self.names))]

    def column(self, j: int) -> pa.ChunkedArray:
        return self._converted[j] if j in self._converted else self._convert(j)

    def cells(self, plan: Plan, blank: set[int]) -> Cells:
        nominal = set(plan.layout.nominal)
        other = {k: j for k, j in enumerate(plan.features) if k in nominal or j in self._converted}
        numeric = [j for k, j in enumerate(plan.features) if k not in other]
        whole = numeric == list(range(len(numeric)))  # a slice is a view; a list may copy
        frame = self.frame.iloc[:, slice(len(numeric)) if whole else numeric]
        nothing = pa.nulls(len(frame), pa.string()) if blank else None
        columns = [nothing if j in blank else self.column(j) for j in other.values()]
        rest = ArrowCells(
            pa.table(columns, [self.names[j] for j in other.values()]),
            tuple(at for at, k in enumerate(other) if k in nominal),
        )
        nullable = not all(isinstance(self.types[j], np.dtype) for j in numeric)
        return PandasCells(frame, nullable, rest if other else None, np.array(list(other), np.intp))


def open_frame(
    source: Any, y: Any, groups: Any, weights: Any, options: ReadOptions, schema: Schema | None
) -> Table:
    """`y`, `groups` and `weights` are arrays, or None if `options` names their columns."""
    try:
        return _open_frame(source, y, groups, weights, options, schema)
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError, UnicodeError) as error:
        raise RarewoodError(f"a column of X is neither numbers nor text: {error}") from None


def _open_frame(
    source: Any, y: Any, groups: Any, weights: Any, options: ReadOptions, schema: Schema | None
) -> Table:
    pandas = sys.modules.get("pandas")
    is_pandas = pandas is not None and isinstance(source, pandas.DataFrame)
    frame = _PandasFrame(source) if is_pandas else _ArrowFrame(source)
    require_cells(frame.shape)
    check_names(frame.names, "X")
    kinds = frame.kinds() if schema is None else [Kind.NUMBER] * len(frame.names)
    # scikit-learn's masks and importances have a place for every column of X, so a column that is
    # left out keeps its place, as a nominal feature without levels.
    forced = Names(frame.names, "X").find_all(options.nominal)
    blank = {j for j, kind in enumerate(kinds) if kind not in USABLE and j not in forced}
    usable = tuple(Kind.NOMINAL if j in blank else kind for j, kind in enumerate(kinds))
    labelled = y is None and (options.label is not None or bool(options.labelled))
    header = Header(
        "X", frame.names, usable, frame.named, label_doubt="name the label column of X, or give y"
    )
    plan = plan_columns(header, replace(options, labelled=labelled), schema)
    blank &= set(plan.features)
    notes = left_out(frame.names, {j: kinds[j] for j in sorted(blank)})
    if schema is None and len(blank) == len(plan.features):
        advice = "Sequences go in as a series or a list."
        raise RarewoodError(" ".join(["X has no feature to learn from.", *notes, advice]))
    if schema is not None:
        blank = {plan.features[k] for k in schema.unused}
    if plan.targets:
        y = np.column_stack([_to_numpy(frame.column(j)) for j in plan.targets])
    if groups is None and plan.group is not None:
        groups = _to_numpy(frame.column(plan.group))
    if weights is None and plan.weight is not None:
        weights = _to_numpy(frame.column(plan.weight))
    ids = None if plan.id is None else frame.column(plan.id).cast(pa.string()).combine_chunks()
    layout = replace(plan.layout, notes=notes)
    return memory_table(frame.cells(plan, blank), layout, y, groups, weights, schema, ids)


def _to_numpy(column: pa.ChunkedArray) -> np.ndarray:
    """Values of their own type: NumPy would turn whole numbers beside a null into floats."""
    return np.array(column.to_pylist(), object) if column.null_count else column.to_numpy()


def _from_objects(values: np.ndarray) -> pa.Array:
    """A column of Python objects. Text and numbers together become text."""
    if values.dtype.kind == "S":
        values = values.astype(str)
    try:
        column = pa.array(values, from_pandas=True)
        if not pa.types.is_nested(column.type):
            return column.cast(pa.string()) if pa.types.is_binary(column.type) else column
    except (pa.ArrowException, OverflowError):
        pass
    for value in values:
        if value is not None and not isinstance(value, str | numbers.Real | np.bool_):
            raise UnreadableCell(
                "each cell of the X argument must be a string or a real number, "
                f"not {type(value).__name__!r}"
            )
    if not any(isinstance(value, str) for value in values):
        return pa.array(values.astype(np.float64))
    return pa.array([None if value is None or value != value else str(value) for value in values])
