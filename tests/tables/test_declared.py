"""Formats that declare their columns: ARFF, KEEL, Mahout descriptors and libsvm."""

import numpy as np
import pytest
import scipy.io.arff
import scipy.sparse
from numpy.testing import assert_array_equal
from sklearn.datasets import dump_svmlight_file
from table_samples import assert_same, load

from rarewood.errors import RarewoodError

HEADER = """% a comment
@RELATION test
@attribute 'mass, dry' REAL
@attribute site {cytosol,'cell wall', "it's"}
@attribute class {'class B','class A'}
@data
"""
DENSE = "1.5,'cell wall','class A'\n?,cytosol,'class B'\n0,'it\\'s','class B'\n"
KEEL = """@relation r
@attribute name integer [1, 9]
@attribute kind { p, n }
@attribute a real[0.0,1.0]
@attribute b {x,y}
@inputs a, b
@outputs kind
@data
"""
KEEL_ROWS = "1, p, 0.5, x\n2, n, <null>, y  \n3, n, 1, <null>"


def labelled(names, relation="r"):
    lines = "".join(f"@attribute {name} {{0,1}}\n" for name in names)
    return f"@relation '{relation}'\n{lines}@data\n0,1,1\n1,0,1\n"


def test_dense_arff_agrees_with_scipy(write, small_chunks):
    rng = np.random.default_rng(0)
    rows = "".join(
        f"{rng.normal():.4f},{rng.choice(['a', 'b', '?'])},{rng.choice(['1', '?'])},p\n"
        for _ in range(60)
    )
    names = "@attribute x real\n@attribute k {a,b}\n@attribute n numeric\n@attribute y {p,n}\n"
    path = write(f"@relation r\n{names}@data\n{rows}", "a.arff")
    theirs, found = scipy.io.arff.loadarff(path)[0], load(path)
    assert len(found.table.parts) > 1
    assert_array_equal(found.X[:, [0, 2]], np.float32([theirs["x"], theirs["n"]]).T)
    assert [cell or "?" for cell in found.cells("k")] == theirs["k"].astype(str).tolist()


@pytest.mark.parametrize(
    "rows",
    [
        DENSE,
        DENSE.replace("\n", "\r\n"),
        DENSE.replace("\\'", "''"),
        DENSE.replace("\\'", "''").replace(",", " "),
        "{0 1.5, 1 'cell wall', 2 'class A'}\n{0 ?}\n{1 'it''s'}\n",
        '1.5 , "cell wall" , \'class A\' % first\n\n% 1,2,3\n? ,cytosol,class B\n0,"it\'s",class B',
        "1.5 'cell wall' 'class A'\n?\tcytosol\t'class B'\n0 \"it's\" 'class B'\n",
        "{0 1.5, 1 'cell wall', 2 \"class A\"}\n{0 ?}\n{1 'it\\'s'}\n",
        "1.5,'cell wall','class A'\n{ 0 ? }\n{1 \"it's\"}\n",
        "{2 'class A',0 1.5,1 'cell wall'}\n?,cytosol,'class B'\n{1 \"it's\"}",
    ],
)
def test_quoting_and_sparse_rows(rows, write):
    found = load(write(HEADER + rows, "a.arff"))
    assert found.schema.names == ("mass, dry", "site")
    assert_array_equal(found.X[:, 0], [1.5, np.nan, 0])
    assert found.cells("site") == ["cell wall", "cytosol", "it's"]
    assert found.labels == ["class A", "class B", "class B"]


def test_sparse_indicators_stay_sparse(write):
    header = "@relation r\n@attribute a {0,1}\n@attribute b real\n@attribute y {n,p}\n@data\n"
    found = load(write(header + "{0 1,2 p}\n{}\n{1 2.5}\n", "a.arff"))
    assert scipy.sparse.issparse(found.batches[0].X)
    assert (found.X.tolist(), found.labels) == ([[1, 0], [0, 0], [0, 2.5]], ["p", "n", "n"])


@pytest.mark.parametrize("first", ["1,cytosol,'class A',{2.5}", "{0 1,2 'class A'}, {2.5}"])
def test_instance_weights(first, write):
    found = load(write(f"{HEADER}{first}\n2,cytosol,class B\n", "a.arff"))
    assert found.joined("weights").tolist() == [2.5, 1]
    assert (found.X[:, 0].tolist(), found.labels) == ([1, 2], ["class A", "class B"])


def test_strings_dates_and_identifiers_are_left_out_and_named(write):
    names = [f"p{i}" for i in range(25)]
    header = (
        f"@relation r\n@attribute protein {{{','.join(names)}}}\n@attribute note string\n"
        "@attribute day date 'yyyy-MM-dd'\n@attribute x real\n@attribute y {a,b}\n@data\n"
    )
    found = load(
        write(header + "".join(f"{n},'a, b\\n',2020-01-01,1,a\n" for n in names), "a.arff")
    )
    assert (found.schema.names, found.ids) == (("x",), names)
    assert all(
        said in found.notes for said in ("'protein': unique", "'note': free", "'day': dates")
    )


def test_a_column_that_repeats_after_the_first_rows_is_no_identifier(write):
    header = (
        "@relation r\n@attribute at real\n@attribute size_index real\n@attribute y {a}\n@data\n"
    )
    found = load(
        write(header + "".join(f"{i % 90},{i % 70 * 7},a\n" for i in range(200)), "a.arff")
    )
    assert found.schema.names == ("at", "size_index")


def test_meka_and_mulan_labels(write):
    assert load(write(labelled("abc", "r: -C 2"), "a.arff")).schema.targets == ("a", "b")
    assert load(write(labelled("abc", "r: -C -2"), "a.arff")).schema.targets == ("b", "c")
    moved = write(
        labelled("abc", "r: -C 2-weka.filters.unsupervised.attribute.Remove"), "m-test.arff"
    )
    with pytest.raises(RarewoodError, match="moved its columns"):
        load(moved)
    xml = '<labels xmlns="http://x/labels"><label name="c"><label name="a"/></label></labels>'
    assert load(moved, header=write(xml, "other.xml")).schema.targets == ("a", "c")
    write(xml, "m.xml")
    assert load(moved).schema.targets == ("a", "c")
    assert load(moved, "c").schema.names == ("b",)


def test_keel_inputs_outputs_and_separate_header(write):
    found = load(write(KEEL + KEEL_ROWS, "a.dat"))
    assert (found.schema.names, found.labels) == (("a", "b"), ["p", "n", "n"])
    assert_array_equal(found.X, [[0.5, 0], [np.nan, 1], [1, np.nan]])
    header = write("@" + KEEL, "a.header")
    assert_same(load(write(KEEL_ROWS, "a.data"), header=header), found)
    unlabelled = write("1,0.25,y\n", "new.data")
    assert load(unlabelled, header=header, schema=found.schema).X.tolist() == [[0.25, 1]]
    with pytest.raises(RarewoodError, match="none for the label"):
        load(unlabelled, header=header)


def test_mahout_descriptors(write):
    path = write("7,1,0.5,2,3\n9,0,1.5,4,3\n", "a.data")
    for descriptor in ("I L 2 N C", write("i l n n c\n", "a.txt")):
        found = load(path, header=descriptor)
        assert (found.X.tolist(), found.labels) == ([[0.5, 2, 0], [1.5, 4, 0]], [1, 0])
    new = write("5,2.5,6,3\n", "new.data")
    assert load(new, header="I L 2 N C", schema=found.schema).X.tolist() == [[2.5, 6, 0]]
    with pytest.raises(RarewoodError, match="the descriptor has 9 columns"):
        load(path, header="8 N L")
    with pytest.raises(RarewoodError, match="neither a file nor a descriptor"):
        load(path, header="4 Q")


@pytest.mark.parametrize("zero_based", [False, True])
def test_libsvm_agrees_with_scikit_learn(zero_based, tmp_path):
    X = scipy.sparse.random(50, 12, 0.3, "csr", np.float32, np.random.default_rng(0))
    y, groups = np.arange(50) % 3 - 1, np.arange(50) // 10
    path = str(tmp_path / "a.svm")
    dump_svmlight_file(X, y, path, zero_based=zero_based, query_id=groups, comment="made here")
    found = load(path)
    assert scipy.sparse.issparse(found.batches[0].X)
    assert_array_equal(found.X, X.toarray())
    assert found.labels == y.tolist()
    assert_array_equal(found.joined("groups"), groups)
    assert_same(load(path, schema=load(X, y).schema, labelled=True), found)


def test_libsvm_shards_label_sets_and_unseen_indices(write):
    found = load([write("+1 1:2 # first\n-1\n", "a"), write("-1\t2:1   3:4 \n", "b")])
    assert found.X.tolist() == [[2, 0, 0], [0, 0, 0], [0, 1, 4]]
    assert load(write("2:7 9:1\n1:1", "c"), schema=found.schema).X.tolist() == [
        [0, 7, 0],
        [1, 0, 0],
    ]
    several = load(write("1,3 1:1\n3 1:2\n 1:3\n", "d"))
    assert several.schema.targets == ("label_1", "label_3")
    assert several.y.tolist() == [[1, 1], [0, 1], [0, 0]]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (HEADER + DENSE + "1,cytosol\n", r"line 10: the row has 2 field\(s\)"),
        (HEADER + DENSE + "1,nucleus,class A\n", "line 10: column 'site' holds 'nucleus', which"),
        (HEADER + DENSE + "x,cytosol,class A\n", "line 10: column 'mass, dry' holds 'x'"),
        (HEADER + DENSE + "1,cytosol,'class", "line 10: the quote .* is not closed"),
        (HEADER + "{0 1}\n{0 1, 1 cyt", "line 8: a sparse row"),
        (HEADER + "{0 1}\n{3 1}\n", "line 8: index 3"),
        (HEADER + "{0 1}\n{0 z}\n", "line 8: column 'mass, dry' holds 'z'"),
        (HEADER, "declares columns but has no rows"),
        (HEADER.replace("REAL", "relational") + DENSE, "line 3: the type 'relational'"),
        (HEADER.replace("site", "class") + DENSE, "more than one column is named 'class'"),
        (HEADER.replace("@data", "") + DENSE, "line 7: expected @attribute or @data"),
        (KEEL.replace("a, b", "a, c") + KEEL_ROWS, "@inputs names 'c'"),
        ("1 1:1 2:2\n0 1:1 2:", "line 2: '2:' is not index:value"),
        ("1 1:1 2:2\n0 1:1 x 3:1\n", "line 2: 'x' is not index:value"),
        ("1 1:1 2:2\n0 2:1 1:1\n", "line 2: the indices of a row must rise"),
        ("1 1:1 2:2\n0 1:1 2:abc\n", "line 2: column 'f2' holds 'abc'"),
        ("1 1:1\n0 900000000:1\n", "line 2: index 900,000,000 is past the limit"),
    ],
    ids=lambda value: value[-25:],
)
def test_a_bad_file_is_refused_with_its_line(content, message, write):
    with pytest.raises(RarewoodError, match=message):
        load(write(content, "data.txt"))
