import numpy as np
import pytest
from biotite.sequence import NucleotideSequence, ProteinSequence, align
from sequence_samples import DNA, PROTEIN, mutated, random_sequences

from rarewood.bio.identity import _scoring, cluster, representatives
from rarewood.bio.sequences.letters import Sequences
from rarewood.bio.sequences.search import identical_letters
from rarewood.errors import RarewoodError


def aligned_identity(a, b, alphabet):
    """Identical letters in Biotite's best local alignments: the fewest and the most."""
    if alphabet == "protein":
        kind, gaps = ProteinSequence, (-12, -1)
        matrix = align.SubstitutionMatrix.std_protein_matrix()
    else:
        kind, gaps = NucleotideSequence, (-12, -4)
        matrix = align.SubstitutionMatrix.std_nucleotide_matrix()
    best = align.align_optimal(kind(a), kind(b), matrix, gaps, local=True, max_number=200)
    counts = [int(np.equal(*align.get_codes(alignment)).sum()) for alignment in best]
    return min(counts), max(counts)


@pytest.mark.parametrize(("letters", "alphabet"), [(DNA, "dna"), (PROTEIN, "protein")])
def test_alignment_agrees_with_biotite(letters, alphabet):
    rng = np.random.default_rng(0)
    for a in random_sequences(letters, 15, (60, 120)):
        b = mutated(a, letters, 0.2, rng)
        b = b[5:30] + b[33:50] + letters[:4] + b[50:]
        counted = identical_letters(
            *Sequences.of([a, b], alphabet), 0, *_scoring(alphabet, 0.8)[:3]
        )
        fewest, most = aligned_identity(a, b, alphabet)
        assert fewest <= counted <= most + 2  # of equal scores, it may keep a longer alignment


@pytest.mark.parametrize(
    ("letters", "length"), [(DNA, 41), (DNA, 300), (DNA, 5000), (PROTEIN, 15), (PROTEIN, 300)]
)
def test_near_copies_are_joined_and_others_are_not(letters, length):
    rng = np.random.default_rng(1)
    n = 4 if length > 1000 else 30
    originals = random_sequences(letters, n, length)
    near = [mutated(s, letters, 0.13, rng) for s in originals]
    far = [mutated(s, letters, 0.35, rng) for s in originals]
    found = cluster(originals + near + far)
    assert found.tolist() == [*range(n), *range(n), *range(2 * n, 3 * n)]


def test_clusters_hold_every_pair_that_all_against_all_alignment_finds():
    rng = np.random.default_rng(2)
    roots = random_sequences(DNA, 4, 80)
    texts = [mutated(s, DNA, rng.uniform(0, 0.2), rng) for s in roots for _ in range(12)]
    codes, scoring = list(Sequences.of(texts)), _scoring("dna", 0.8)[:3]
    linked = np.array([[identical_letters(a, b, 0, *scoring) > 64 for a in codes] for b in codes])
    reached = np.linalg.matrix_power(linked.astype(float), len(texts)) > 0
    assert 4 < len(set(reached.argmax(axis=1))) < len(texts)
    assert cluster(texts).tolist() == reached.argmax(axis=1).tolist()


def test_evenly_spaced_changes_do_not_hide_a_copy():
    (original,) = random_sequences(DNA, 1, 120)
    other = "".join("CGTA"[DNA.index(x)] if k % 6 == 3 else x for k, x in enumerate(original))
    assert cluster([original, other]).tolist() == [0, 0]
    assert cluster([original, other], 0.9).tolist() == [0, 1]


def test_a_fragment_joins_its_whole_but_a_few_letters_do_not():
    (whole,) = random_sequences(PROTEIN, 1, 900)
    assert cluster([whole, whole[600:680], whole[10:22], "M"]).tolist() == [0, 0, 2, 3]


@pytest.mark.parametrize("letters", [DNA, PROTEIN])
def test_a_skipped_exon_does_not_part_two_isoforms(letters):
    (whole,) = random_sequences(letters, 1, 1500)
    assert cluster([whole, whole[:600] + whole[900:]]).tolist() == [0, 0]


def test_case_gaps_and_uracil_do_not_matter():
    assert cluster(["ACGTTGCA", "acgu-ugca", "ACGTTGCC", "NNNN"], 1).tolist() == [0, 0, 2, 3]


def test_representatives_are_greedy_where_clusters_chain():
    rng = np.random.default_rng(3)
    (a,) = random_sequences(PROTEIN, 1, 200)
    b = mutated(a[:100], PROTEIN, 0.3, rng) + a[100:]
    c = b[:100] + mutated(b[100:], PROTEIN, 0.3, rng)
    assert cluster([a, b, c]).tolist() == [0, 0, 0]
    assert representatives([a, b, c, b], 0.8).tolist() == [0, 0, 2, 0]
    assert representatives([b, a, c], 0.8).tolist() == [0, 0, 0]


def test_distant_proteins_are_found_at_30_percent():
    rng = np.random.default_rng(4)
    originals = random_sequences(PROTEIN, 40, 200)
    kept = representatives(originals + [mutated(s, PROTEIN, 0.58, rng) for s in originals], 0.3)
    assert kept[:40].tolist() == list(range(40))
    assert np.mean(kept[40:] == np.arange(40)) >= 0.95


def test_repeats_and_a_large_family_stay_cheap_and_right():
    rng = np.random.default_rng(5)
    (root,) = random_sequences(DNA, 1, 100)
    family = [mutated(root, DNA, 0.05, rng) for _ in range(1500)]
    found = cluster([*family, "A" * 20_000, "A" * 19_000 + "C", "AC" * 10_000])
    assert found.tolist() == [0] * 1500 + [1500, 1500, 1502]


@pytest.mark.parametrize("threshold", [80, 0.5, float("nan")])
def test_a_threshold_that_means_nothing_is_refused(threshold):
    with pytest.raises(RarewoodError, match=r"between 0\.7 and 1 for dna"):
        cluster(["ACGT", "ACGA"], threshold)
