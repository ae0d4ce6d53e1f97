import gzip
import re
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from sequence_samples import write_fasta

from rarewood import RarewoodError, read_sequences
from rarewood.bio.sequences import fasta
from rarewood.bio.sequences.encoder import Encoder
from rarewood.bio.sequences.labels import class_of_file
from rarewood.bio.sequences.letters import guess_alphabet

FORMATS = Path(__file__).parents[3] / "shared/data/formats"
CLEAN = ">a one\nACGTAC\n>b\nGGGTTT\n>c\nTTACGG\n"
fuzzing = settings(
    max_examples=150,
    deadline=None,
    derandomize=True,
    database=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)


@pytest.fixture
def saved(tmp_path):
    def save(text, name="x.fa"):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return tmp_path / name

    return save


@pytest.mark.parametrize(
    "text",
    [
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        "\ufeff" + CLEAN.rstrip(),
        "; a comment\n\n" + CLEAN.replace("\n", "  \n\n"),
        CLEAN.replace("ACGTAC", "acg\nu a\tc").replace(">b", "\ufeff> b"),
        CLEAN.replace("one", "caf\xe9").encode("latin-1"),
    ],
)
def test_fasta_as_people_save_it(saved, text):
    clean, found = read_sequences(saved(CLEAN, "clean.fa")), read_sequences(saved(text))
    assert found.ids() == ["a", "b", "c"]
    assert found.keys().tolist() == clean.keys().tolist()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (">a\nAC\n>\nAC\n", "line 3: the identifier is empty"),
        (">a|1\nAC\n>|0\nAC\n", "line 3: the identifier is empty"),
        (">a x\nAC\n>b\nAC\n>a y\nGG\n", r"line 5: the identifier 'a' is repeated .*line 1\)"),
        (">a|1\nAC\n>a|0\nAC\n", "line 3: the identifier 'a' is repeated"),
        (">a\n>b\nAC\n", "line 1: 'a' has no sequence"),
        (">a\nAC\n>b\n", "line 3: 'b' has no sequence"),
        ("ACGT\n>a\nAC\n", "line 1: expected a FASTA header"),
        (">a\nAC\nG7T\n", "line 3: '7' cannot be part"),
        (">a\nAC>b\nGG\n", "line 2: .*start each header on a new line"),
        (">a|1\nAC\n>b|0\nAC\n>c\nAC\n", "line 5: the header 'c' has no label"),
        (CLEAN.encode("utf-16"), "plain UTF-8"),
        ("\n", "holds no sequences"),
    ],
)
def test_bad_fasta_is_refused_with_its_line(saved, text, message):
    with pytest.raises(RarewoodError, match=message):
        read_sequences(saved(text))


def test_compressed_files_must_be_whole(saved):
    whole = gzip.compress(CLEAN.encode())
    assert len(read_sequences(saved(whole, "x.fa.gz"))) == 3
    with pytest.raises(RarewoodError, match=r"cannot read .*x\.fa\.gz"):
        read_sequences(saved(whole[:-12], "x.fa.gz"))


@pytest.mark.parametrize("letters", ["A" * 30, "AAAAAA\n" * 5])
def test_a_sequence_past_the_limit_is_refused(saved, monkeypatch, letters):
    monkeypatch.setattr(fasta, "MAX_LETTERS", 20)
    with pytest.raises(RarewoodError, match="over 20"):
        read_sequences(saved(f">a\n{letters}\n"))


@pytest.mark.parametrize(
    "header", ["sp|P1234{}|NAME", "gi|1234{}", "1AB{}|A", "ENA|A{}|A.1 X", "x{}|1|2", "x{} a|b"]
)
def test_database_headers_are_not_labels(tmp_path, header):
    headers = [header.format(k) for k in range(3)]
    items = read_sequences(write_fasta(tmp_path / "x.fa", ["MKVLW"] * 3, headers))
    assert items.targets == ()
    assert items.ids() == [header.split()[0] for header in headers]


@pytest.mark.parametrize(
    ("headers", "how", "labels"),
    [
        (["a|1", "b|2 a kinase"], None, [1, 2]),
        (["a|-1|", "b | 1"], None, [-1, 1]),
        (["a|nucleus|training", "b x|cytosol|Testing"], None, ["nucleus", "cytosol"]),
        (["a|cell wall", "b|nucleus"], "headers", ["cell wall", "nucleus"]),
    ],
)
def test_labels_in_headers(tmp_path, headers, how, labels):
    items = read_sequences(write_fasta(tmp_path / "x.fa", ["MKV", "MLW"], headers), labels=how)
    assert (items.ids(), items.labels().tolist()) == (["a", "b"], labels)


def test_labels_from_the_names_of_files(tmp_path):
    def labels(*names):
        paths = [write_fasta(tmp_path / name, ["MKV"], ["same|1"]) for name in names]
        return read_sequences(paths).labels().tolist()

    assert labels("pos.fa", "neg.v2.fasta") == ["pos", "neg.v2"]
    assert labels("yes/all.fa", "no/all.fa") == ["yes", "no"]
    named = [f"1={tmp_path / 'pos.fa'}", f"0={tmp_path / '*/all.fa'}"]
    assert read_sequences(named).labels().tolist() == [1, 0, 0]


def test_numbered_isoforms_in_class_files_are_names(tmp_path):
    paths = [write_fasta(tmp_path / f"{c}.fa", ["MK", "MW"], [f"{c}|1", f"{c}|2"]) for c in "ab"]
    items = read_sequences(paths)
    assert (items.ids(), items.labels().tolist()) == (["a|1", "a|2", "b|1", "b|2"], list("aabb"))


def test_a_header_may_share_its_words_with_the_sequences(saved):
    items = read_sequences(saved(CLEAN), pairs=saved("a,b,label\na,c,1\nb,c,0\n", "pairs.csv"))
    assert items.ids() == ["a c", "b c"]


def test_a_test_file_finds_its_class_by_name():
    classes = ("train_negative", "train_positive")
    assert class_of_file("test_pos", classes, "") == "train_positive"
    assert class_of_file("Negatives2", classes, "") == "train_negative"
    with pytest.raises(RarewoodError, match=r"write it as train_negative=a\.fa"):
        class_of_file("a", classes, "a.fa")


@pytest.mark.parametrize(
    "table",
    [
        "c\tx\na\tx\nb\ty\n",
        "id,label\r\nb,y\r\na,x\r\nc,x",
        "\ufeffMy labels;\n\nName;Kind\n>a ; x\n\nb;y\nc;x\n;\n",
        '"","id","class","note"\n"1","a","x","p"\n"2","b","y","q"\n"3","c","x","r"\n',
        "label id\nx a\ny b\nx c\n",
        "# made by hand\nz,x\na,x\nb,y\nc,x\n",
    ],
)
def test_labels_in_a_table(saved, table):
    items = read_sequences(saved(CLEAN), labels=saved(table, "labels.csv"))
    assert items.labels().tolist() == ["x", "y", "x"]


def test_labels_in_parquet_by_accession(saved, tmp_path):
    pq.write_table(pa.table({"id": ["P2", "P1"], "y": [0, 1]}), tmp_path / "labels.parquet")
    path = saved(">sp|P1|A_HUMAN\nMKV\n>sp|P2|B_HUMAN\nMLW\n>sp|P3|C\nMM\n")
    items = read_sequences(path, labels=tmp_path / "labels.parquet")
    assert items.labels().tolist() == [1, 0]
    assert any("no row" in note and "P3" in note for note in items.notes)


@pytest.mark.parametrize(
    ("role", "table", "message"),
    [
        ("labels", "a,1\nb,0\na,0\nc,1\n", "line 3: the identifier 'a' is repeated"),
        ("labels", "a,1\nB,0\nc,1\n", "line 2: 'B' is not in the FASTA file.*no row for 'b'"),
        ("labels", "x,1\ny,0\n", "needs one column of the FASTA file's identifiers"),
        ("labels", "a\nb\nc\n", "no row of two columns"),
        ("pairs", "a\tb\t1\nb\tz\t0\n", "line 2: 'z' is not in"),
        ("pairs", "z\tb\t1\nb\tc\t0\n", "line 1: 'z' is not in"),
        ("pairs", "a\tb\t1\na\tc\t0\nb\tc", "line 3: 2 field"),
        ("pairs", "a\tb\t1\na\tc\t0\t9\nb\tc\t1\n", "line 2: 4 field"),
    ],
)
def test_bad_tables_are_refused_with_their_line(saved, role, table, message):
    with pytest.raises(RarewoodError, match=message):
        read_sequences(saved(CLEAN), **{role: saved(table, "table.txt")})


def test_numbered_sequences_are_not_confused_with_labels(saved):
    path = saved(">0\nAC\n>1\nGG\n>2\nTT\n")
    items = read_sequences(path, pairs=saved("0 2 1\n0 1 0\n1 2 1\n2 2 0\n", "pairs.txt"))
    assert (items.ids(), items.labels().tolist()) == (["0 2", "0 1", "1 2", "2 2"], [1, 0, 1, 0])


def test_the_alphabet_is_judged_over_all_sequences(tmp_path):
    assert guess_alphabet(["ACGT", "GATTACA", "MKVLW"]) == "protein"
    assert guess_alphabet(["ACGUN", "acgu-"]) == "rna"
    paths = [
        write_fasta(tmp_path / "a.fa", ["ACGT" * 30]),
        write_fasta(tmp_path / "b.fa", ["MKVLW" * 9]),
    ]
    with pytest.raises(RarewoodError, match=r"a\.fa holds dna sequences where protein"):
        read_sequences(paths)


@pytest.mark.skipif(not FORMATS.is_dir(), reason="needs the shared data")
@pytest.mark.parametrize(
    ("name", "alphabet", "counts"),
    [
        ("DNA", "dna", [300, 200, 100]),
        ("RNA", "rna", [239] * 3),
        ("peptide", "protein", [300, 200, 100]),
    ],
)
def test_ilearn_files(name, alphabet, counts):
    path = FORMATS / f"{name}_sequences.txt"
    parts = [read_sequences(path, part=part) for part in ("all", "training", "testing")]
    assert list(map(len, parts)) == counts
    assert parts[0].sequences.alphabet == alphabet
    assert parts[0].labels().tolist() == list(map(int, re.findall(r"\|(\d)\|", path.read_text())))


def _texts(*pieces):
    return st.lists(st.sampled_from(pieces), max_size=25).map("".join)


def _read_and_encode(*arguments, **options):
    """Reading either refuses with a message, or gives rows that can be grouped and encoded."""
    try:
        items = read_sequences(*arguments, **options)
    except RarewoodError:
        return
    assert len(items.families(0.8)) == len(items.sequences)
    assert all(len(target.codes) == len(items) for target in items.targets)
    assert np.isfinite(Encoder.fit(items, "auto", learning=True).transform(items)).all()


@fuzzing
@given(
    _texts(
        "\n>", "\n>a", "\n", "\nACGT", "\nMKW", "|", "|1", "|0", "|training", " ", *"*-;X\r\0é1"
    ),
    st.sampled_from([None, "headers", "files"]),
)
def test_fuzzed_fasta(saved, text, labels):
    _read_and_encode(saved(">" + text), labels=labels)


@fuzzing
@given(
    _texts("\na,b,1", "\nb,c", "\na\t0", "\nc,0", "\nid,class", *'abc01,,;\t \n\n"#>?\r'),
    st.sampled_from(["labels", "pairs"]),
)
def test_fuzzed_tables(saved, text, role):
    _read_and_encode(saved(CLEAN), **{role: saved(text, "table.txt")})


@fuzzing
@given(
    st.dictionaries(st.text("abc|_.1", min_size=1), st.text("ACGTmkx*-", min_size=1), min_size=1),
    st.integers(1, 9),
    st.sampled_from(["\n", "\r\n", "\n\n"]),
)
def test_any_wrapping_reads_back(saved, entries, width, newline):
    lines = []
    for name, letters in entries.items():
        lines += [f">{name} text", *(letters[k : k + width] for k in range(0, len(letters), width))]
    assert {r.id: r.letters for r in fasta.read_fasta(saved(newline.join(lines)))} == entries
