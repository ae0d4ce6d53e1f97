import gzip

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from protein_samples import pssm_text

from rarewood.bio.profiles import (
    AMINO_ACIDS,
    BACKGROUND,
    alignment_scores,
    profile_of_sequence,
    read_alignment,
    read_profile,
    read_pssm,
    residue_codes,
)
from rarewood.errors import RarewoodError

SEQUENCE = "MKVXLAW"
SCORES = np.random.default_rng(0).integers(-16, 14, (len(SEQUENCE), 20))
MATRIX = pssm_text(SEQUENCE, SCORES)
ROWS = ["MKVLAW", "MRV-AW", "-KILSF"]


@pytest.fixture
def saved(tmp_path):
    def save(text, name="p.pssm"):
        data = text.encode()
        (tmp_path / name).write_bytes(gzip.compress(data) if name.endswith(".gz") else data)
        return tmp_path / name

    return save


@pytest.mark.parametrize(
    ("text", "name"),
    [
        (MATRIX, "p.pssm"),
        (MATRIX, "p.PSSM.gz"),
        ("\ufeff" + MATRIX.replace("\n", "\r\n"), "p.txt"),
        (pssm_text(SEQUENCE, SCORES, order=sorted(AMINO_ACIDS)), "p.pssm"),
    ],
)
def test_a_matrix_is_read_by_its_header(saved, text, name):
    assert "-10" in text.replace(" -10", "")  # some numbers touch
    profile = read_profile(saved(text, name))
    assert profile.sequence == SEQUENCE
    assert_array_equal(profile.scores, SCORES)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "not a PSI-BLAST text matrix"),
        (MATRIX[: MATRIX.index("    3 V") + 40], "line 6: .* cut short"),
        (MATRIX.replace("    3 V", "    4 V"), "line 6: found position 4"),
        (MATRIX + MATRIX, "one whole matrix"),
        (MATRIX.replace("    2 K  ", "    2 K  nan "), "line 5: a score is missing"),
        (MATRIX.replace("    2 K  ", "    2 K  1,5 "), "line 5: .*'1,5'"),
        (MATRIX.replace("    2 K", "    2  "), "line 5: expected a position"),
    ],
)
def test_a_damaged_matrix_is_refused_with_its_line(saved, text, message):
    with pytest.raises(RarewoodError, match=message):
        read_pssm(saved(text))


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("\n".join(ROWS), "p.aln"),
        ("#6 1\n>ss_conf\n012345\n>q\nMKV\nLAW\n>a\nMRVgg-AW\n>a\n-KILSFk\n\0", "p.a3m"),
        (">q\nMK-VLAW\n>a\nmrgv-aw\n>b\n-K-ILSF\n", "p.afa"),
        ("CLUSTAL W\n\nq MKV 3\na MRV 3\nb -KI 2\n   :\n\nq LAW\na -AW\nb LSF\n", "p.aln"),
        ("# STOCKHOLM 1.0\nq MK.VLAW\n#=GR q PP 99.9999\na MRgV-AW\nb -K.ILSF\n//\n", "p.sto"),
    ],
)
def test_every_alignment_format_gives_the_same_profile(saved, text, name):
    profile = read_profile(saved(text, name))
    assert profile.sequence == ROWS[0]
    assert_array_equal(profile.scores, alignment_scores(np.array([residue_codes(r) for r in ROWS])))


def test_the_query_is_never_guessed(saved):
    path = saved("\n".join(ROWS[::-1]), "p.aln")
    with pytest.raises(RarewoodError, match=r"first row .* has gaps"):
        read_alignment(path)
    assert read_alignment(path, "MKVLAW").sequence == "MKVLAW"
    with pytest.raises(RarewoodError, match="no row"):
        read_alignment(path, "MKVLAA")


def test_unaligned_sequences_are_refused(saved):
    with pytest.raises(RarewoodError, match="sequence 2 has 4 columns"):
        read_alignment(saved(">q\nMKVLAW\n>a\nMKVL\n", "p.a3m"))


def test_a_lone_sequence_scores_about_as_blosum62():
    from biotite.sequence.align import SubstitutionMatrix

    blosum = SubstitutionMatrix.dict_from_db("BLOSUM62")
    expected = np.array([[blosum[a, b] for b in AMINO_ACIDS] for a in AMINO_ACIDS])
    scores = profile_of_sequence(AMINO_ACIDS + "X").scores
    assert np.abs(scores[:20] - expected).max() <= 1
    assert np.abs(scores[20]).max() <= 1


def test_copies_of_a_sequence_do_not_outvote_the_others():
    rng = np.random.default_rng(1)
    codes = rng.choice(20, (8, 200), p=BACKGROUND / BACKGROUND.sum()).astype(np.uint8)
    crowded = np.vstack([codes, np.tile(codes[0], (100, 1))])
    assert np.abs(alignment_scores(crowded) - alignment_scores(codes)).mean() < 0.4
