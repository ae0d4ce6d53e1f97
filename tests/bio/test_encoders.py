"""Each encoder against a slow, obvious twin, on sequences with every kind of stray symbol."""

import math
import re
from collections import Counter
from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sequence_samples import DNA, PROTEIN, random_pairs, random_sequences, write_fasta

from rarewood import RarewoodError, SequenceEncoder, read_sequences
from rarewood.bio.sequences import chemistry, network, words
from rarewood.bio.sequences.encoder import Encoder
from rarewood.bio.sequences.given import as_items, with_labels
from rarewood.plain import pack, unpack

PROTEINS = [*random_sequences(PROTEIN + "X-*", 12, (2, 90)), "M", "XXX", "mkvLAag*"]
NUCLEIC = [*random_sequences(DNA * 3 + "N-", 12, (2, 90)), "A", "NNN", "acguU"]


def encoded(encoders, texts, alphabet="auto"):
    """A dict of features for each sequence."""
    encoder = SequenceEncoder(encoders, alphabet=alphabet).fit(texts)
    names = encoder.get_feature_names_out()
    assert len(set(names)) == len(names)
    return [dict(zip(names, row.tolist(), strict=True)) for row in encoder.transform(texts)]


def runs(text, letters):
    """The stretches of letters of the alphabet."""
    text = text.upper().replace("U", "T") if letters == DNA else text.upper()
    return re.findall(f"[{letters}]+", text)


def spaced_words(text, letters, size, step):
    reach = (size - 1) * step
    return [r[k : k + reach + 1 : step] for r in runs(text, letters) for k in range(len(r) - reach)]


def mean(values):
    return sum(values) / max(len(values), 1)


@pytest.mark.parametrize(("texts", "letters"), [(PROTEINS, PROTEIN), (NUCLEIC, DNA)])
def test_kmers_and_gapped_pairs_never_span_a_stray_symbol(texts, letters):
    for text, found in zip(texts, encoded("kmer:1,kmer:3,gapped:2", texts), strict=True):
        expected = dict.fromkeys(found, 0)
        for name, size, step in (("kmer", 1, 1), ("kmer", 3, 1), ("gap1", 2, 2), ("gap2", 2, 3)):
            seen = spaced_words(text, letters, size, step)
            expected |= {f"{name}_{word}": n / len(seen) for word, n in Counter(seen).items()}
        assert_allclose(list(found.values()), list(expected.values()), atol=1e-6)


def test_the_letters_around_a_removed_one_make_no_word():
    for found in encoded("kmer:2", ["ACXDE", "AC-DE", "AC*DE", "acxde*"], "protein"):
        assert {name: v for name, v in found.items() if v} == {"kmer_AC": 0.5, "kmer_DE": 0.5}


def test_triads():
    group = {letter: members for members in words.TRIAD_CLASSES for letter in members}
    for text, found in zip(PROTEINS, encoded("triads", PROTEINS), strict=True):
        seen = Counter("_".join(map(group.get, word)) for word in spaced_words(text, PROTEIN, 3, 1))
        expected = {f"triad_{name}": n / max(seen.values()) for name, n in seen.items()}
        assert {name: v for name, v in found.items() if v} == pytest.approx(expected)


def test_the_188_features():
    for text, found in zip(PROTEINS, encoded("ctd", PROTEINS), strict=True):
        known, steps = "".join(runs(text, PROTEIN)), spaced_words(text, PROTEIN, 2, 1)
        expected = [mean([x == letter for x in known]) for letter in PROTEIN]
        for groups in chemistry.DIVISIONS.values():
            expected += [mean([x in group for x in known]) for group in groups]
            for a, b in ((0, 1), (0, 2), (1, 2)):
                crossing = [{x, y} for x in groups[a] for y in groups[b]]
                expected.append(mean([set(step) in crossing for step in steps]))
            for group, share in product(groups, (0, 0.25, 0.5, 0.75, 1)):
                places = [100 * (k + 1) / len(known) for k, x in enumerate(known) if x in group]
                expected.append(
                    places[max(1, math.floor(share * len(places))) - 1] if places else 0
                )
        assert len(found) == 188
        assert_allclose(list(found.values()), expected, atol=1e-4)


def test_autocovariance_and_pseudo_composition():
    for text, found in zip(PROTEINS, encoded("autocov:3,pseaac:3", PROTEINS), strict=True):
        known = "".join(runs(text, PROTEIN))
        pairs = {lag: spaced_words(text, PROTEIN, 2, lag) for lag in (1, 2, 3)}
        expected = []
        for scale in chemistry.SCALES.values():
            value = dict(zip(PROTEIN, scale, strict=True))
            m = mean([value[x] for x in known])
            expected += [
                mean([(value[a] - m) * (value[b] - m) for a, b in p]) for p in pairs.values()
            ]
        chou = dict(zip(PROTEIN, chemistry.CHOU_SCALES.T, strict=True))
        order = [
            0.05 * mean([np.mean((chou[a] - chou[b]) ** 2) for a, b in p]) for p in pairs.values()
        ]
        shares = [mean([x == letter for x in known]) for letter in PROTEIN]
        expected += [value / (1 + sum(order)) for value in shares + order]
        assert_allclose(list(found.values()), expected, atol=1e-5)


def test_patches():
    value = dict(zip(PROTEIN, chemistry.SCALES["charge"], strict=True))
    for text, found in zip(PROTEINS, encoded("patches", PROTEINS), strict=True):
        values = [value.get(x, 0) for x in text.upper().removesuffix("*")]
        windows = [mean(values[k : k + 7]) for k in range(max(1, len(values) - 6))]
        kinds = {"min": min(windows), "max": max(windows), "start": windows[0], "end": windows[-1]}
        for kind, expected in kinds.items():
            assert found[f"patch_charge_{kind}7"] == pytest.approx(expected, abs=1e-5)


def test_letters_by_position_from_either_end():
    long, short = encoded("ends:3,length", ["GNTACCA", "T"], "dna")
    assert {name for name, v in long.items() if v == 1} == {
        "start1_G", "start3_T", "end1_A", "end2_C", "end3_C",
    }  # fmt: skip
    assert {name for name, v in short.items() if v} == {"start1_T", "end1_T"}
    assert long["log_length"] == pytest.approx(math.log2(6))


HAIRPIN = "GGCGCAAAAGCGCC"


def test_stems_see_a_hairpin_and_its_overhang():
    plain, tailed, none = encoded("stems", [HAIRPIN, HAIRPIN + "AAA", "A" * 14])
    assert plain["hairpin_zone3_loop4"] == plain["closing_end0"] == 15  # five G-C pairs
    assert tailed["closing_end3"] == 15 > tailed["closing_end0"]
    assert not any(none.values())


def test_structure_summarises_viennarnas_fold():
    rna = pytest.importorskip("RNA")
    found, unpaired, stray = encoded("structure", [HAIRPIN + "AA", "A", "NN-"], "rna")
    assert rna.fold(HAIRPIN + "AA")[0] == "(((((....))))).."
    assert found["fold_energy"] == pytest.approx(rna.fold(HAIRPIN + "AA")[1])
    expected = {"pairs_gc": 1, "stems": 1, "longest_stem": 5, "longest_loop": 4, "free_end": 2}
    assert {name: found[f"fold_{name}"] for name in expected} == expected
    assert found["fold_paired"] == 10 / 16
    assert found["fold_Auuu"] == pytest.approx(2 / 14)
    assert unpaired["fold_paired"] == stray["fold_paired"] == 0
    with pytest.raises(RarewoodError, match="folds at most 2,000"):
        encoded("structure", ["ACGU" * 501])


def write_pssm(path, sequence, scores, order=PROTEIN):
    columns = [PROTEIN.index(letter) for letter in order]
    rows = [
        f"{k + 1} {letter} " + " ".join(map(str, row[columns]))
        for k, (letter, row) in enumerate(zip(sequence, scores, strict=True))
    ]
    path.write_text("\n".join([" ".join(order), *rows]) + "\n")


def test_pssm_summaries_follow_the_header_and_name_a_missing_protein(tmp_path):
    sequence, scores = "MKVLKA", np.random.default_rng(0).integers(-5, 8, (6, 20))
    fasta = write_fasta(tmp_path / "p.fa", [sequence] * 2, ["a", "sp|P12345|B_HUMAN"])
    write_pssm(tmp_path / "a.pssm", sequence, scores)
    with pytest.raises(RarewoodError, match=r"no PSSM for 'sp\|P12345\|B_HUMAN'"):
        read_sequences(fasta, pssm=tmp_path)
    write_pssm(tmp_path / "P12345.pssm", sequence, scores, order="".join(sorted(PROTEIN)))
    found, reordered = encoded("auto", read_sequences(fasta, pssm=tmp_path))
    squashed = 1 / (1 + np.exp(-scores[:, 1]))
    assert found == reordered
    assert found["pssm_mean_R"] == pytest.approx(squashed.mean())
    assert found["pssm_third3_R"] == pytest.approx(squashed[4:].mean())
    assert found["pssm_at_K_R"] == pytest.approx(squashed[[1, 4]].sum() / 6)
    assert found["pssm_lag1_R"] == pytest.approx(np.mean(np.diff(squashed) ** 2))
    write_pssm(tmp_path / "a.pssm", "MKVLKW", scores)
    with pytest.raises(RarewoodError, match="not the profile of 'a'"):
        encoded("pssm", read_sequences(fasta, pssm=tmp_path))
    with pytest.raises(RarewoodError, match="--pssm"):
        encoded("pssm", [sequence])


@pytest.mark.parametrize(
    ("texts", "encoders"), [(PROTEINS, "auto,triads,autocov,pseaac,ends"), (NUCLEIC, "auto")]
)
def test_a_row_is_finite_and_does_not_depend_on_the_others(texts, encoders):
    encoder = SequenceEncoder(encoders).fit(texts)
    X = encoder.transform(texts)
    assert X.dtype == np.float32
    assert np.isfinite(X).all()
    assert_array_equal(X, np.vstack([encoder.transform([text]) for text in texts]))


@pytest.mark.parametrize(
    ("encoders", "message"),
    [
        ("kmers", "unknown encoder 'kmers'"),
        ("kmer:9", "between 1 and 8"),
        ("kmer:0", "between 1 and 8"),
        ("ctd", "is for protein sequences"),
        ("stems:3", "takes no size"),
        ("", "no encoder"),
        ("network", "needs pairs"),
        ("kmer:8,kmer:7,kmer:6,ends:2000", "the limit is 100,000"),
    ],
)
def test_bad_encoders_are_refused(encoders, message):
    with pytest.raises(RarewoodError, match=message):
        SequenceEncoder(encoders).fit(NUCLEIC)


def labelled_pairs(n_proteins=25, n_pairs=150):
    proteins = np.array(random_sequences(PROTEIN, n_proteins, (30, 60)))
    pairs = np.vstack([random_pairs(n_proteins, n_pairs), [[3, 3]]])
    return proteins[pairs], np.random.default_rng(0).integers(0, 2, len(pairs))


def test_pairs_are_encoded_alike_in_either_order():
    pairs, y = labelled_pairs()
    X = SequenceEncoder("auto,network").fit_transform(pairs, y)
    flipped = np.where(y[:, None], pairs[:, ::-1], pairs)  # the order now tells the label
    assert_array_equal(X, SequenceEncoder("auto,network").fit(flipped, y).transform(pairs[:, ::-1]))


def test_a_pair_never_sees_its_own_label_or_a_copys():
    pairs, y = labelled_pairs()
    pairs, y = np.vstack([pairs, pairs[:1, ::-1]]), np.append(y, y[0])
    changed = y.copy()
    changed[[0, -1]] ^= 1
    before, after = (SequenceEncoder("network").fit_transform(pairs, z) for z in (y, changed))
    assert_array_equal(before[[0, -1]], after[[0, -1]])
    assert not np.array_equal(before, after)


def test_network_features_match_matrix_products():
    pairs, y = labelled_pairs()
    items = with_labels(as_items(pairs), y)
    graph = network.Network.of(items)
    found = dict(zip(graph.names(), graph.encode(items).T, strict=True))
    folds = network._folds(items.sequences.digests()[items.members])
    for row, (a, b) in enumerate(items.members):
        linked = np.zeros((25, 25))
        u, v = items.members[(y == 1) & (folds != folds[row])].T
        linked[u, v] = linked[v, u] = 1
        degree = linked.sum(axis=1)
        damped = linked / np.sqrt(np.maximum(degree, 1))
        partners = linked @ np.log1p(degree) / np.maximum(degree, 1)
        value = {name.removeprefix("network_"): column[row] for name, column in found.items()}
        assert_allclose(
            [value["max_degree1"], value["paths2_1"], value["paths3_1"]],
            np.log1p([degree[[a, b]].max(), linked[a] @ linked[b], damped[a] @ damped @ linked[b]]),
            atol=1e-6,
        )
        both = value["a_partners1_degree1"] + value["b_partners1_degree1"]
        assert both == pytest.approx(partners[a] + partners[b], abs=1e-5)


def test_a_saved_encoder_is_checked():
    pairs, y = labelled_pairs()
    items = with_labels(as_items(pairs), y)
    encoder = Encoder.fit(items, "auto", learning=True)
    assert_array_equal(unpack(pack(encoder)).transform(items), encoder.transform(items))
    beyond = replace(encoder.network, edges=encoder.network.edges + np.array([0, 25, 0]))
    for damage in (
        {"network": beyond}, {"network": None}, {"alphabet": "dna"}, {"blocks": ("kmer:30",)},
        {"blocks": (3,)}, {"known": np.zeros(3)},
    ):  # fmt: skip
        with pytest.raises(RarewoodError):
            unpack(pack(replace(encoder, **damage)))
