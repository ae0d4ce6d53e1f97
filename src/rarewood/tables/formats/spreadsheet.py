"""Excel and OpenDocument workbooks, read as the CSV file that their sheet would be saved as."""

import zipfile
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from rarewood.errors import RarewoodError
from rarewood.tables.formats.delimited import DelimitedSource
from rarewood.tables.formats.dialect import Delimited
from rarewood.tables.formats.textfile import TextFile
from rarewood.tables.header import Header, some
from rarewood.tables.limits import MAX_WORKBOOK_BYTES
from rarewood.tables.options import ReadOptions
from rarewood.tables.spelling import csv_field


class SheetSource(DelimitedSource):
    """One sheet, held in memory. Lines in messages are the sheet's rows."""

    def __init__(self, path: str, options: ReadOptions) -> None:
        try:
            _check_size(path)
            with CalamineWorkbook.from_path(path) as book:
                self.sheet, self.n_sheets, text = _read_sheet(book, path, options.sheet)
        except (CalamineError, zipfile.BadZipFile) as error:
            raise RarewoodError(f"{path} cannot be read as a workbook: {error}") from None
        super().__init__(TextFile(path, text.encode()), options.has_header, dialect=Delimited(","))

    def header(self, following: Sequence[DelimitedSource]) -> Header:
        header = super().header(following)
        notes = (f"Read the sheet {self.sheet!r}, of {self.n_sheets}.",) * (self.n_sheets > 1)
        return replace(header, notes=notes + header.notes)


def _check_size(path: str) -> None:
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            size = max((member.file_size for member in archive.infolist()), default=0)
        if size > MAX_WORKBOOK_BYTES:
            raise RarewoodError(
                f"{path} unpacks to {size >> 20:,} MB and the limit for a workbook is "
                f"{MAX_WORKBOOK_BYTES >> 20} MB; save it as CSV, which is streamed"
            )


def _read_sheet(book: CalamineWorkbook, path: str, wanted: str | None) -> tuple[str, int, str]:
    """The name of the sheet, the number of sheets, and its text. The default is the fullest."""
    if wanted is not None and wanted not in book.sheet_names:
        raise RarewoodError(f"{path} has no sheet {wanted!r}; it has {some(book.sheet_names)}")
    names = [wanted] if wanted is not None else [
        sheet.name
        for sheet in book.sheets_metadata
        if sheet.typ == SheetTypeEnum.WorkSheet and sheet.visible == SheetVisibleEnum.Visible
    ]  # fmt: skip
    sheets = (book.get_sheet_by_name(name, load_merged_cells=False) for name in names)
    sheet = max(sheets, key=lambda s: s.height * s.width, default=None)
    if sheet is None or sheet.start is None:
        raise RarewoodError(f"{path} has no rows")
    rows = (",".join(map(_cell, row)) + "\n" for row in sheet.to_python())
    return sheet.name, len(names), "\n" * sheet.start[0] + "".join(rows)


def _cell(value: Any) -> str:
    if isinstance(value, float):  # a workbook holds 1 as 1.0
        return repr(value).removesuffix(".0")
    return csv_field(" ".join(str(value).splitlines()))
