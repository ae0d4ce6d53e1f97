import numpy as np
import pytest
from biotite.sequence import NucleotideSequence, ProteinSequence, align
from sequence_samples import DNA, PROTEIN, mutated, random_sequences

from rarewood.bio.identity import cluster, representatives
from rarewood.bio.sequences.alignment import align_in_band, align_to_lanes, lay_in_lanes, scoring_of
from rarewood.bio.sequences.letters import Sequences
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
        counted = align_in_band(*Sequences.of([a, b], alphabet), 0, 128, scoring_of(alphabet))[1]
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
    codes, scoring = list(Sequences.of(texts)), scoring_of("dna")
    linked = np.array([[align_in_band(a, b, 0, 80, scoring)[1] for a in codes] for b in codes])
    reached = np.linalg.matrix_power((linked > 64) * 1.0, len(texts)) > 0
    assert 4 < len(set(reached.argmax(axis=1))) < len(texts)
    assert cluster(texts).tolist() == reached.argmax(axis=1).tolist()


def short_relatives():
    """Chains of many lengths, and the identical letters of each pair by unbanded alignment."""
    rng = np.random.default_rng(6)
    roots = random_sequences(PROTEIN, 14, (20, 150))
    texts = [mutated(s, PROTEIN, rng.uniform(0.3, 0.6), rng) for s in roots for _ in range(5)]
    texts += [s + "".join(random_sequences(PROTEIN, 1, 170, k)) for k, s in enumerate(roots[:3])]
    chains, scoring = Sequences.of(rng.permutation(texts).tolist()), scoring_of("protein")
    return chains, np.array(
        [[align_in_band(a, b, 0, 320, scoring)[1] for b in chains] for a in chains]
    )


def test_lanes_agree_with_one_alignment_at_a_time():
    (chains, expected), scoring = short_relatives(), scoring_of("protein")
    lanes = lay_in_lanes(chains, scoring)
    found = [align_to_lanes(a, *lanes, scoring)[: len(chains)] for a in chains]
    assert np.array_equal(found, expected)


def test_no_pair_of_short_chains_is_missed_at_30_percent():
    chains, identical = short_relatives()
    shorter, longer = (f.outer(chains.lengths, chains.lengths) for f in (np.minimum, np.maximum))
    similar = identical > 0.3 * np.maximum(shorter, np.minimum(longer, 50)) + 1e-9
    reached = np.linalg.matrix_power(similar * 1.0, len(chains)) > 0
    assert cluster(chains, 0.3).tolist() == reached.argmax(axis=1).tolist()
    kept, expected = [], []
    for k in range(len(chains)):
        kept += [] if similar[k, kept].any() else [k]
        expected.append(k in kept)
    stand_ins = representatives(chains, 0.3)
    assert (stand_ins == np.arange(len(chains))).tolist() == expected
    assert similar[np.arange(len(chains)), stand_ins].all()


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
