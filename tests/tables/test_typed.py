"""Parquet files and workbooks."""

import zipfile

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from numpy.testing import assert_array_equal
from table_samples import assert_same, load

from rarewood.errors import RarewoodError
from rarewood.tables.formats import parquet, spreadsheet


@pytest.fixture
def frame():
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "protein": [f"P{i}" for i in range(300)],
            "family": rng.integers(0, 9, 300),
            "mass": np.where(rng.random(300) < 0.1, np.nan, rng.normal(size=300)),
            "count": rng.integers(-5, 500, 300).astype(np.int16),
            "bound": rng.random(300) < 0.5,
            "pair": rng.choice(["AC", "NA", "a, b"], 300),
            "class": rng.integers(0, 2, 300).astype(np.int8),
        }
    )


@pytest.mark.parametrize("label", ["int8", "float64", "bool", "str", "category"])
def test_a_csv_the_equal_parquet_and_their_frame_agree(label, frame, tmp_path, monkeypatch):
    monkeypatch.setattr(parquet, "_PART_CELLS", 1000)
    frame = frame.astype({"class": label})
    frame.to_csv(tmp_path / "a.csv", index=False)
    frame.to_parquet(tmp_path / "a.parquet", row_group_size=40)
    text, typed = (load(tmp_path / name, groups="family") for name in ("a.csv", "a.parquet"))
    assert len(typed.table.parts) == 4
    assert typed.schema == text.schema
    assert typed.ids == text.ids == frame["protein"].tolist()
    for other in (text, load(frame, "class", groups="family", id="protein")):
        assert_same(typed, other)
        assert_array_equal(typed.joined("groups"), other.joined("groups"))


def test_long_row_groups_are_read_in_strips_of_columns(frame, tmp_path, monkeypatch):
    frame.to_parquet(tmp_path / "a.parquet", row_group_size=200)
    whole = load(tmp_path / "a.parquet")
    monkeypatch.setattr(parquet, "_MOST_PAGE_BYTES", 6000)
    strips = load(tmp_path / "a.parquet")
    assert strips.table.part_bytes < whole.table.part_bytes
    assert_same(strips, whole)
    assert strips.ids == whole.ids


def test_wide_files_are_read_by_whole_columns(frame, tmp_path, monkeypatch):
    path = tmp_path / "a.parquet"
    frame.assign(weight=np.arange(300.0)).to_parquet(path, row_group_size=70)
    roles = {"y": "class", "groups": "family", "weights": "weight", "id": "protein"}
    by_rows = load(path, **roles)
    monkeypatch.setattr(parquet, "_WIDE_COLUMNS", 1)
    monkeypatch.setattr(parquet, "_STRIP_CELLS", 450)
    monkeypatch.setattr(parquet, "_PART_CELLS", 3000)
    monkeypatch.setattr(parquet, "rows_a_batch", lambda _: 1)
    found = load(path, **roles)
    assert [part.by_columns for part in found.table.parts] == [True, True]
    assert_same(found, by_rows)
    assert found.ids == by_rows.ids
    for field in ("groups", "weights"):
        assert_array_equal(found.joined(field), by_rows.joined(field))
    frame.drop(columns="protein").to_parquet(path)
    assert_array_equal(load(path, schema=found.schema).X, found.X)
    frame.assign(weight=298 - np.arange(300.0)).to_parquet(path, row_group_size=70)
    with pytest.raises(RarewoodError, match="row 300: column 'weight' holds -1"):
        load(path, **roles)


def test_a_model_finds_its_weight_column_again(frame, tmp_path):
    frame.to_parquet(tmp_path / "a.parquet")
    schema = load(tmp_path / "a.parquet", weights="family").schema
    for source in (tmp_path / "a.parquet", frame):
        found = load(source, schema=schema, labelled=True)
        assert found.table.layout.weight == "family"
        assert_array_equal(found.joined("weights"), frame["family"])
        for options in ({"labelled": True, "ignore": "family"}, {}):
            assert load(source, schema=schema, **options).batches[0].weights is None


def test_frames_that_arrow_cannot_take_as_they_are():
    frame = pd.DataFrame({"a": np.array([1, 2], ">f8"), "b": pd.Categorical([1, "x"])})
    assert load(frame, [0, 1]).X.tolist() == [[1, 0], [2, 1]]
    with pytest.raises(RarewoodError, match="neither numbers nor text"):
        load(np.array([["\ud800"], ["a"]], object), [0, 1])


def test_a_saved_index_is_neither_feature_nor_label(frame, tmp_path):
    frame.drop(columns="protein").sample(50, random_state=0).to_parquet(tmp_path / "a.parquet")
    schema = load(tmp_path / "a.parquet").schema
    assert (schema.targets, schema.names[-1]) == (("class",), "pair")


def test_other_types_are_left_out_and_missing_labels_marked(tmp_path):
    columns = {
        "day": pa.array([0, 1, 2], pa.date32()),
        "list": [[1], [2], []],
        "empty": pa.nulls(3),
        "price": pa.array([1, 2, None]).cast(pa.decimal128(22, 2)),
        "code": ["1", "2", "1"],
        "y": ["a", None, "b"],
    }
    pq.write_table(pa.table(columns), tmp_path / "a")
    found = load(tmp_path / "a")
    assert_array_equal(found.X, [[np.nan, 1, 0], [np.nan, 2, 1], [np.nan, np.nan, 0]])
    assert found.labels == ["a", None, "b"]
    assert "'day': dates" in found.notes
    with pytest.raises(RarewoodError, match="column 'list' holds neither"):
        load(tmp_path / "a", "list")
    schema = load(pa.table({"list": [0.5, 2, 3]}), [0, 1, 1]).schema
    for source in (tmp_path / "a", pa.table(columns)):
        with pytest.raises(RarewoodError, match="column 'list' holds lists"):
            load(source, schema=schema)


def test_bad_parquet_is_refused(frame, tmp_path, write):
    frame.to_parquet(tmp_path / "a.parquet")
    with pytest.raises(RarewoodError, match=r"cut.parquet is cut short"):
        load(write((tmp_path / "a.parquet").read_bytes()[:-100], "cut.parquet"))
    frame.assign(mass=["1"] * 299 + ["heavy"]).to_parquet(tmp_path / "b.parquet")
    with pytest.raises(RarewoodError, match=r"b.parquet, row 300: column 'mass' holds 'heavy'"):
        load([tmp_path / "a.parquet", tmp_path / "b.parquet"])


def workbook(path, **sheets):
    """The least that makes an .xlsx file."""
    office = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"

    def cell(value, place):
        if isinstance(value, str):
            return f'<c r="{place}" t="inlineStr"><is><t>{value}</t></is></c>'
        return "" if value is None else f'<c r="{place}"><v>{value}</v></c>'

    def row(i, values):
        cells = "".join(cell(value, f"{'BCDE'[j]}{i}") for j, value in enumerate(values))
        return f'<row r="{i}">{cells}</row>'

    with zipfile.ZipFile(path, "w") as archive:
        names = "".join(f'<sheet name="{name}" r:id="{name}"/>' for name in sheets)
        links = "".join(
            f'<Relationship Id="{name}" Type="{office}/worksheet" Target="worksheets/{name}.xml"/>'
            for name in sheets
        )
        root = f'<Relationship Id="r" Type="{office}/officeDocument" Target="xl/workbook.xml"/>'
        archive.writestr("_rels/.rels", f"<Relationships>{root}</Relationships>")
        archive.writestr(
            "xl/workbook.xml", f'<workbook xmlns:r="{office}"><sheets>{names}</sheets></workbook>'
        )
        archive.writestr("xl/_rels/workbook.xml.rels", f"<Relationships>{links}</Relationships>")
        for name, rows in sheets.items():
            data = "".join(row(i, values) for i, values in enumerate(rows, 1))
            sheet = f"<worksheet><sheetData>{data}</sheetData></worksheet>"
            archive.writestr(f"xl/worksheets/{name}.xml", sheet)
    return path


def test_the_fullest_sheet_is_read_below_its_title(tmp_path):
    rows = [
        [],
        ["Screen 4"],
        ["mass", "site", "y"],
        [1.5, "a, b", 1],
        [],
        [None, "c", 0],
        [3, "c", 0],
    ]
    path = workbook(tmp_path / "a.xlsx", About=[["x", "y"], [1, "p"]], Data=rows)
    found = load(path)
    assert_array_equal(found.X, [[1.5, 0], [np.nan, 1], [3, 1]])
    assert found.labels == [1, 0, 0]
    assert "sheet 'Data'" in found.notes
    assert load(path, sheet="About").labels == ["p"]
    with pytest.raises(RarewoodError, match="no sheet 'Other'; it has 'About', 'Data'"):
        load(path, sheet="Other")
    with pytest.raises(RarewoodError, match=r"a.xlsx, line 8: column 'mass' holds 'n.d.'"):
        load(workbook(path, Data=[*rows, ["n.d.", "c", 1]]))


def test_bad_workbooks_are_refused(tmp_path, write, monkeypatch):
    with pytest.raises(RarewoodError, match="cannot be read as a workbook"):
        load(write("a,b\n1,2\n", "a.xlsx"))
    with pytest.raises(RarewoodError, match="has no rows"):
        load(workbook(tmp_path / "b.xlsx", Empty=[]))
    monkeypatch.setattr(spreadsheet, "MAX_WORKBOOK_BYTES", 10)
    with pytest.raises(RarewoodError, match="save it as CSV"):
        load(tmp_path / "b.xlsx")
