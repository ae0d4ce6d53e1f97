"""CSV as people save it."""

import gzip
import re

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal
from table_samples import assert_same, load

from rarewood.errors import RarewoodError
from rarewood.tables.formats import spans, textfile

ROWS = [
    [f"{i * 0.37:.2f}", ["AC", "NA", "cell wall"][i % 3], str(i % 5 - 2), ["neg", "pos"][i % 4 < 1]]
    for i in range(30)
]


def joined(rows, delimiter=","):
    return "".join(delimiter.join(row) + "\n" for row in rows)


HEADER = "mass,site,charge,class\n"
BODY = joined(ROWS)
CLEAN = HEADER + BODY
QUOTED = re.sub(r"([a-zA-Z][a-zA-Z ]*)", r'"\1"', CLEAN)
SAVED = {
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "tabs and decimal commas": CLEAN.replace(",", "\t").replace(".", ","),
    "quoted decimal commas": re.sub(r"(\d+)\.(\d+)", r'"\1,\2"', CLEAN),
    "aligned": QUOTED.replace(",", "   "),
    "byte-order mark": "\ufeff" + QUOTED,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN[:-1],
    "title": "Screen 4, second try\n\n" + CLEAN,
    "title with one field fewer": "Screen 4, plate 2, March\n" + CLEAN,
    "title with as many fields": "Results of the screen, as run, in March, by the lab\n" + CLEAN,
    "padded title": "Screen 4,,,\nDate,2024-01-05,,\n,,,\n" + CLEAN,
    "comments": "# made by a tool, version 2\n" + CLEAN + "# end\n",
    "commented header": "# " + CLEAN,
    "separator hint": "sep=;\n" + CLEAN.replace(",", ";"),
    "empty rows": CLEAN.replace("pos\n", "pos\n\n,,,\n  \n"),
    "empty spreadsheet rows": CLEAN + ",,,\n" * 3,
    "spaces": CLEAN.replace(",", " , ").replace("\n", " \n"),
    "spaces around quotes": QUOTED.replace(",", " , "),
    "trailing separators": CLEAN.replace("\n", ",,\n"),
    "trailing separator on rows": HEADER + BODY.replace("\n", ",\n"),
    "trailing separator on header": HEADER[:-1] + ",\n" + BODY,
    "empty first column": joined([["", *line.split(",")] for line in CLEAN.splitlines()]),
    "letter case": HEADER.upper() + BODY.replace("pos", "POS", 2).replace("neg", "Neg", 3),
    "joined shards": HEADER + joined(ROWS[:11]) + HEADER + joined(ROWS[11:]),
    "minus sign": CLEAN.replace("-", "\N{MINUS SIGN}"),
    "no header": BODY,
    "R": '"mass","site","charge","class"\n' + joined([f'"{i}"', *r] for i, r in enumerate(ROWS)),
    "pandas": "," + HEADER + joined([str(3 * i), *row] for i, row in enumerate(ROWS)),
}


@pytest.fixture
def clean(write):
    return load(write(CLEAN, "clean.csv"))


def test_the_clean_file_agrees_with_pandas(clean):
    frame = pd.read_csv(clean.table.files[0], keep_default_na=False)
    assert_array_equal(clean.X[:, [0, 2]], frame[["mass", "charge"]].astype(np.float32))
    assert clean.cells("site") == frame["site"].tolist()
    assert clean.labels == frame["class"].tolist()


@pytest.mark.parametrize("cut", [False, True])
@pytest.mark.parametrize("form", SAVED)
def test_a_file_as_people_save_it_reads_as_the_clean_one(form, cut, clean, write, request):
    if cut:
        request.getfixturevalue("small_chunks")
    path = write(SAVED[form])
    found = load(path)
    assert len(found.table.parts) > 1 or not cut
    assert_same(found, clean)
    assert found.schema.classes == (("neg", "pos"),)
    assert_same(load(path, schema=clean.schema, labelled=True), clean)


@pytest.mark.parametrize(("ending", "codec"), [("gz", "gzip"), ("zst", "zstd"), ("bz2", "bz2")])
def test_compressed_files(ending, codec, clean, tmp_path):
    with pa.CompressedOutputStream(str(tmp_path / f"a.csv.{ending}"), codec) as stream:
        stream.write(("A title\n" + CLEAN).encode())
    assert_same(load(tmp_path / f"a.csv.{ending}"), clean)


def test_shards_as_folder_glob_and_list(clean, write, tmp_path):
    write(HEADER + joined(ROWS[:3]), "shards/part-2.csv")
    write(HEADER, "shards/part-3.csv")
    write("", "shards/part-4.csv")
    write(gzip.compress((HEADER + joined(ROWS[3:20])).encode()), "shards/part-10.csv.gz")
    write("class,charge,site,mass\n" + joined(r[::-1] for r in ROWS[20:]), "shards/part-11.csv")
    write("ok", "shards/_SUCCESS")
    write("What these are", "shards/README.md")
    folder = tmp_path / "shards"
    assert_same(load(folder), clean)
    assert_same(load(str(folder / "part-*")), clean)
    assert_same(load([folder / "part-2.csv", folder / "part-1*"]), clean)


def test_row_names_become_identifiers(write):
    for form, second in (("R", "1"), ("pandas", "3")):
        found = load(write(SAVED[form]))
        assert found.schema.names == ("mass", "site", "charge")
        assert found.ids[:2] == ["0", second]
        assert "row names" in found.notes


@pytest.mark.parametrize(
    ("name", "spell"), [("protein", "P{:03}"), ("gene_id", "{}7"), ("n", "{}")]
)
def test_a_column_of_unique_identifiers_is_left_out_and_said_so(name, spell, clean, write):
    rows = ([spell.format(i), *row] for i, row in enumerate(ROWS))
    found = load(write(f"{name},{HEADER}{joined(rows)}"))
    assert_same(found, clean)
    assert f"Left out {name!r}: unique identifiers" in found.notes
    assert found.ids[2] == spell.format(2)


def test_identifiers_groups_and_labels_are_text(write):
    path = write("n,g,w,x,y\n007,01,2,1,01\n7,1,0.5,2,02\n 8 ,1.0,1,3,01\n")
    found = load(path, id="n", group="g", weight="w")
    assert (found.ids, found.labels) == (["007", "7", "8"], ["01", "02", "01"])
    groups = found.joined("groups")
    assert groups[0] != groups[1] == groups[2]
    assert found.joined("weights").tolist() == [2, 0.5, 1]


@pytest.mark.parametrize(
    ("spellings", "classes", "codes"),
    [
        ("11 3 3", (3, 11), [1, 0, 0]),
        ("-1.0 1.0 1.0", (-1.0, 1.0), [0, 1, 1]),
        ("+1 -1 +1 1", ("-1", "+1"), [1, 0, 1, 1]),
        ("1 1.0 0 1", (0, 1), [1, 1, 0, 1]),
        ("True False", (False, True), [1, 0]),
        ("Yes no yes Yes", ("no", "Yes"), [1, 0, 1, 1]),
        ("AA Aa aa", ("AA", "Aa", "aa"), [0, 1, 2]),
        ("HA NA ? HA", ("HA", "NA"), [0, 1, -1, 0]),
        ("1 NA 0 ?", (0, 1), [1, -1, 0, -1]),
    ],
)
def test_labels_keep_their_spelling_however_the_file_is_cut(spellings, classes, codes, write):
    rows = [f"{i},{label}\n" for i, label in enumerate(spellings.split())]
    whole = write("x,y\n" + "".join(rows))
    shards = [write("x,y\n" + row, f"{i}.csv") for i, row in enumerate(rows)]
    for found in (load(whole), load(shards)):
        assert repr(found.schema.classes[0]) == repr(classes)
        assert found.y[:, 0].tolist() == codes


@pytest.mark.parametrize("y", [[0, 1], [False, True], [0.0, 1.0]])
@pytest.mark.parametrize("text", ["1,1\n2,0\n", "1,TRUE\n2,false\n", "1,1.0\n2, 0 \n"])
def test_a_model_from_python_is_evaluated_on_a_file(y, text, write):
    schema = load([[1], [2]], y).schema
    assert load(write("a,truth\n" + text), schema=schema, labelled=True).y.tolist() == [[1], [0]]


def test_a_late_fraction_leaves_a_column_numeric(write):
    found = load(write("x,y\n" + "0,a\n" * 200_000 + "0.5,b\n"))
    assert (found.schema.nominal, found.X[-1, 0]) == ((), 0.5)
    assert load(write("x;y\n" + "0;a\n" * 3000 + "0,5;b\n")).X[-1, 0] == 0.5


def test_late_words_among_codes_make_a_column_nominal(write):
    found = load(write("chromosome,pair,y\n" + "1,NA,a\n2,NA,b\n" * 2000 + "X,AC,a\n"))
    assert found.schema.levels == (("1", "2", "X"), ("AC", "NA"))
    assert "'chromosome', 'pair' as categories" in found.notes


def test_missing_marks_and_spelt_out_numbers(write):
    marks = ["NA", "?", "<null>", "NaN", "", " NA ", "TRUE", "12%", '"1,234.5"', "1e300", "-inf"]
    found = load(write("x,y\n" + "".join(f"{mark},a\n" for mark in marks)))
    largest = np.finfo(np.float32).max
    assert_array_equal(
        found.X[:, 0], np.float32([np.nan] * 6 + [1, 0.12, 1234.5, largest, -largest])
    )


def test_constant_and_empty_columns_stay_features(write):
    assert_array_equal(load(write("a,b,y\n1,,p\n1,,n\n")).X, [[1, np.nan], [1, np.nan]])


def test_numbered_and_all_nominal_headers(write):
    assert load(write("0,1,2,3\n5,6,7,a\n8,9,1,b\n")).schema.names == ("0", "1", "2")
    assert load(write("left,right,out\ny,n,a\nn,n,b\ny,y,a\n")).schema.names == ("left", "right")
    assert load(write("400,410,420,species\n3,2,1,a\n1,5,2,b\n")).schema.targets == ("species",)
    assert len(load(write("y,n,a\nn,n,b\ny,y,a\n")).X) == 3
    assert load(write("400,500,1\n5,6,0\n7,8,1\n"), has_header=True).schema.names == ("400", "500")


def test_columns_are_chosen_by_name_pattern_or_number(write):
    path = write("A,b,t1,t2,c\n1,2,0,1,5\n3,4,1,0,6\n")
    assert load(path, label="t*", ignore="a").schema.names == ("b", "c")
    assert load(path, label="t1,t2").schema.targets == ("t1", "t2")
    assert load(path, label="3").schema.targets == load(path, label=2).schema.targets == ("t1",)
    assert load(path, nominal=["b"]).schema.levels == (("2", "4"),)
    assert load(path, labelled=False).schema.targets == ()
    assert load(write("x,label_a,label_b\n1,0,1\n2,1,1\n")).schema.targets == ("label_a", "label_b")


def test_columns_are_matched_by_name_at_prediction(clean, write):
    found = load(write("note,Charge,site,mass\nhi,1,NA,2.5\nho,2,new,3\n"), schema=clean.schema)
    assert_array_equal(found.X, [[2.5, 1, 1], [3, np.nan, 2]])
    assert not found.batches[0].targets
    assert load(write("mass,site,charge\n1,AC,2"), schema=clean.schema).X.tolist() == [[1, 0, 2]]
    with pytest.raises(RarewoodError, match=r"lacks the model's column\(s\) 'site'"):
        load(write("mass,charge\n1,2\n"), schema=clean.schema)
    with pytest.raises(RarewoodError, match=r"lacks the model's label column\(s\) 'class'"):
        load(write("mass,site,charge\n1,AC,2\n"), schema=clean.schema, labelled=True)
    with pytest.raises(RarewoodError, match="label 'odd' in column 'class' is not one of"):
        assert load(write(HEADER + "1,AC,2,odd\n"), schema=clean.schema, labelled=True).y


def test_a_header_line_of_over_a_megabyte(write):
    names = [f"{'long_name_' * 26}{j}" for j in range(5000)]
    found = load(write(joined([[*names, "y"], *([str(i)] * 5001 for i in range(3))])))
    assert found.schema.names == tuple(names)
    assert_array_equal(found.X, np.repeat([[0], [1], [2]], 5000, axis=1))


def test_a_rare_label_on_an_unterminated_last_line_is_found_far_above(write, small_chunks):
    found = load(write("x,y\n1,rare\n" + "2,common\n" * 200 + "3,rare"))
    assert found.labels.count("rare") == 2


@pytest.mark.parametrize("cut", [False, True])
@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN + "1.5,AC", r"data.csv, line 32: the row has 2 field\(s\) instead of 4"),
        (CLEAN + "1.5,AC,1,po", "data.csv, line 32: .* 'po' is new"),
        (CLEAN + "1.5,AC,1,", "data.csv, line 32: .* is empty"),
        (CLEAN + '1.5,"AC,1,pos\n1,AC,1,neg\n', "data.csv, line 32: a quote is never closed"),
        (CLEAN + BODY * 8 + "\n1,2,3,4,5\n" + BODY, "line 273: the row has 5 field"),
        (CLEAN + '1,"a\nb",1,pos\n1.2x,AC,1,pos\n' + BODY, "line 34: column 'mass' holds '1.2x'"),
        (CLEAN.encode() + b"1,caf\xe9,1,pos\n", "line 32: the text is not UTF-8"),
        (CLEAN.encode("utf-16"), "is UTF-16"),
        (gzip.compress(CLEAN.encode()), "is compressed"),
        ("mass,mass,charge,class\n" + BODY, "line 1: more than one column is named 'mass'"),
        ("a,b,c,d,e,f\n" + BODY, r"line 1: the header has 6 field\(s\) and the rows 4"),
        ('x,y\n"1,234",a\n"2,500",b\n', "line 2: column 'x' holds '1,234'"),
        ("x;y\n1,5;a\n2,5;a\n1.234;b\n", "line 4: column 'x' holds '1.234'"),
        (joined([r[::-1] for r in ROWS]), "continuous values"),
        ("x,y\n" + "".join(f"1,{i // 2}\n" for i in range(2100)), "over 1,000 different labels"),
        ("y\na\nb\n", "no feature to learn from"),
        (">sp|P1|A\nMKV\n", "FASTA"),
        ('{"a": 1, "y": 2}\n', "JSON"),
        ("1,2\n" + BODY, "line 1: the header has 2 field"),
        (HEADER + "kg,,e,\n" + BODY, "line 2: column 'mass' holds 'kg'"),
        (HEADER, "has no rows"),
        ("", "has no rows"),
    ],
    ids=lambda value: str(value)[-30:],
)
def test_a_bad_file_is_refused_with_its_line(content, message, cut, write, request):
    if cut:
        request.getfixturevalue("small_chunks")
    with pytest.raises(RarewoodError, match=message):
        load(write(content))


def test_a_late_word_among_measurements_is_an_error_even_among_zeros(write):
    paths = [write("x,y\n" + "0.5,a\n" * 2500, "a.csv"), write("x,y\n0,a\nn.d.,b\n", "b.csv")]
    with pytest.raises(RarewoodError, match=r"b.csv, line 3: column 'x' holds 'n.d.'"):
        load(paths)
    with pytest.raises(RarewoodError, match="line 32: column 'mass' holds '111"):
        load(write(CLEAN + "1" * 300_000 + "x,AC,1,pos\n"))


def test_a_line_is_counted_from_the_start_of_the_file(write, monkeypatch):
    monkeypatch.setattr(spans, "CHUNK_BYTES", 4096)
    with pytest.raises(RarewoodError, match=r"line 30,033: the row has 2 field"):
        load(write(CLEAN + BODY * 1000 + "\n1,2\n" + BODY))


def test_a_cut_gzip_is_refused(write):
    rows = "".join(f"{i * 7919 % 100003},a\n" for i in range(50_000))
    packed = gzip.compress(f"x,y\n{rows}".encode(), 1)
    with pytest.raises(RarewoodError, match=r"a.csv.gz, after line \d+,\d+: the gzip data is cut"):
        load(write(packed[:-5000], "a.csv.gz"))


def test_shards_with_different_columns_are_refused(write):
    paths = [write(CLEAN, "a.csv"), write(CLEAN.replace("site", "place"), "b.csv")]
    with pytest.raises(RarewoodError, match=r"b.csv, line 1: .* lacks 'site' and adds 'place'"):
        load(paths)


def test_unusable_paths_and_options_are_named(write, tmp_path):
    with pytest.raises(RarewoodError, match=r"no such file: .*none\*.csv"):
        load(tmp_path / "none*.csv")
    with pytest.raises(RarewoodError, match="holds no table"):
        load(tmp_path)
    with pytest.raises(RarewoodError, match="has no column 'kind'; its columns are 'mass'"):
        load(write(CLEAN), "kind")
    with pytest.raises(RarewoodError, match=r"line 2: column 'charge' holds -2.0; a weight"):
        load(write(CLEAN), weights="charge")
    with pytest.raises(RarewoodError, match="names of its columns"):
        load(write(CLEAN), np.zeros(30))


def test_limits_are_stated(write, monkeypatch):
    with pytest.raises(RarewoodError, match="columns and the limit is 2,000,000"):
        load(write("1," * 2_000_001 + "\n"))
    monkeypatch.setattr(textfile, "MAX_LINE_BYTES", 1 << 20)
    with pytest.raises(RarewoodError, match="line 32: the line is over 1 MB"):
        load(write(CLEAN + "1" * (3 << 20)))


def test_measurements_that_are_mostly_words_are_named(write):
    rows = "".join(f"{'<0.1' if i % 3 else i / 7},{i % 2}\n" for i in range(90))
    assert "Read 'dose' as categories" in load(write("dose,y\n" + rows)).notes


@pytest.mark.parametrize("name", ["", "~$data.xlsx", "a,b\n" * 200], ids=["empty", "lock", "text"])
def test_odd_names_are_no_files(name):
    with pytest.raises(RarewoodError, match="no such file"):
        load(name)


def test_the_byte_order_marks_of_joined_shards_are_no_part_of_a_level(write):
    shard = "\ufeff" + joined([site, mass, label] for mass, site, _, label in ROWS)
    assert load(write(2 * shard, "joined.csv")).cells("x0") == 2 * [row[1] for row in ROWS]
