"""What the columns of a delimited file hold, judged from its first rows."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from rarewood.tables import kinds as judge
from rarewood.tables.columns import factorise, is_numeric, numbers, parse_number, side_by_side
from rarewood.tables.formats.dialect import Delimited
from rarewood.tables.formats.fields import Tidied, read_fields, read_tidied
from rarewood.tables.header import Kind
from rarewood.tables.spelling import MISSING_NUMBER, is_number


class Sample:
    """Columns that Arrow reads as numbers are numbers; the others are judged as text."""

    def __init__(self, tidied: Tidied, names: Sequence[str], decimal: str) -> None:
        self.tidied, self.names, self.decimal = tidied, names, decimal
        self.typed = self._as_first_row() or self._read(None)
        types = zip(names, self.typed.schema.types, strict=True)
        others = {name: pa.string() for name, kind in types if not is_numeric(kind)}
        text = self._read(others).columns if others else []
        self.text = dict(zip(others, text, strict=True))
        found = {name: judge.kind_of_text(column, decimal) for name, column in self.text.items()}
        self.kinds = [found.get(name, Kind.NUMBER) for name in names]
        for j in judge.identifier_candidates(names):
            values = np.empty(0) if names[j] in others else numbers(self.typed.column(j), names[j])
            if judge.is_identifier(names[j], values, judge.leads(self.kinds, j)):
                self.kinds[j] = Kind.IDENTIFIER

    def _read(self, types: dict[str, pa.DataType] | None) -> pa.RecordBatch:
        return read_tidied(self.tidied, self.names, types, self.decimal)

    def _as_first_row(self) -> pa.RecordBatch | None:
        """Read with the first row's types, which is ten times quicker than Arrow's own guess."""
        _, rows, syntax = self.tidied
        number, text = pa.float64(), pa.string()
        types = dict.fromkeys(self.names, text)
        for name, cell in zip(
            self.names, Delimited(syntax.delimiter).fields(rows[0]), strict=False
        ):
            if cell and (cell in MISSING_NUMBER or is_number(cell.replace(self.decimal, "."))):
                types[name] = number
        try:
            return read_fields("\n".join(rows).encode(), self.names, syntax, types, self.decimal)
        except pa.ArrowInvalid:
            return None

    def holds_codes(self, name: str) -> bool:
        if name not in self.text:
            return judge.could_be_codes(numbers(self.typed.column(name), name))
        parsed = [parse_number(text or "", self.decimal) for text in factorise(self.text[name])[0]]
        return judge.could_be_codes(np.array(parsed, float))

    def notes(self) -> list[str]:
        types = zip(self.names, self.typed.schema.types, strict=True)
        floats = [name for name, kind in types if pa.types.is_floating(kind)]
        if not floats:
            return []
        return judge.underflow_notes(floats, side_by_side(self.typed.select(floats)))

    def is_empty(self, j: int) -> bool:
        column = self.text.get(self.names[j])
        return column is not None and not any(map(str.strip, factorise(column)[0][:-1]))

    def mixed(self) -> list[str]:
        """The nominal columns of measurements, or nearly all numbers, where words may be slips."""

        def is_mixed(name: str) -> bool:
            values, codes = factorise(self.text[name])
            parsed = [parse_number(text or "", self.decimal) for text in values]
            share = np.array([value is not None for value in parsed])[codes].mean()
            return share > 0.9 or not judge.could_be_codes(np.array(parsed, float))

        kinds = zip(self.names, self.kinds, strict=True)
        return [name for name, kind in kinds if kind is Kind.NOMINAL and is_mixed(name)]
