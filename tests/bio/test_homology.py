from dataclasses import replace

import numpy as np
import pytest
from biotite.sequence import ProteinSequence, align
from numpy.testing import assert_array_equal
from sequence_samples import DNA, PROTEIN, families, mutated, random_sequences

from rarewood import RarewoodError, SequenceEncoder
from rarewood.bio.sequences.encoder import Encoder
from rarewood.bio.sequences.given import as_items, with_labels
from rarewood.plain import pack, unpack


def test_the_best_hit_of_each_class_is_that_of_biotites_alignment():
    rng = np.random.default_rng(0)
    (query,) = random_sequences(PROTEIN, 1, 120)
    near, far = (mutated(query, PROTEIN, share, rng) for share in (0.2, 0.45))
    relatives = [near[:50] + near[56:], "GS" * 20 + far]
    encoder = SequenceEncoder("homology")
    encoder.fit(relatives + random_sequences(PROTEIN, 60, 100, seed=1), [2, 0, *[0, 1, 2] * 20])
    found = dict(zip(encoder.get_feature_names_out(), encoder.transform([query])[0], strict=True))
    matrix = align.SubstitutionMatrix.std_protein_matrix()
    for label, other in zip((2, 0), relatives, strict=True):
        pair = map(ProteinSequence, (query, other))
        score = align.align_optimal(*pair, matrix, (-12, -1), local=True, max_number=1)[0].score
        e_value = np.exp(-3.2) * len(query) * len(other) * np.exp(-0.267 * score)
        assert found[f"homology_best{label}"] == pytest.approx(np.log1p(-np.log(e_value)))
    lead = found["homology_best2"] - found["homology_best0"]
    assert found["homology_best_lead2"] == pytest.approx(lead, abs=1e-6)
    assert found["homology_best_lead0"] == pytest.approx(-lead, abs=1e-6)
    assert found["homology_best1"] < 2.5


def test_a_training_row_sees_neither_its_own_label_nor_a_near_copys():
    texts, y = families(10, 4)
    texts, y = [*texts, mutated(texts[0], PROTEIN, 0.05, np.random.default_rng(0))], [*y, y[0]]
    changed = np.array(y)
    changed[[0, -1]] ^= 1
    before, after = (SequenceEncoder("homology").fit_transform(texts, z) for z in (y, changed))
    assert_array_equal(before[[0, -1]], after[[0, -1]])
    assert not np.array_equal(before, after)


@pytest.mark.parametrize("learner", ["homology", "network"])
def test_the_labels_of_rows_without_weight_are_not_learnt(learner):
    texts, y = families(10, 4)
    X = texts if learner == "homology" else list(zip(texts, np.roll(texts, 1), strict=True))
    weights = np.arange(40) % 3 > 0
    encoded = []
    for labels in (y, np.where(weights, y, 1 - np.array(y))):
        items = with_labels(as_items(X), labels, weights=weights * 2.0)
        encoded.append(Encoder.fit(items, learner).transform(items))
    assert_array_equal(*encoded)


def test_a_row_depends_neither_on_the_other_rows_nor_on_the_order_of_training():
    texts, y = families(10, 4)
    queries = [*texts[:3], "M", "XXXX", "MKV" * 900]
    X = SequenceEncoder("homology").fit(texts, y).transform(queries)
    backward = SequenceEncoder("homology").fit(texts[::-1], y[::-1])
    assert np.isfinite(X).all()
    assert_array_equal(X, np.vstack([backward.transform([query]) for query in queries]))


def test_it_is_a_default_only_for_whole_labelled_proteins():
    def blocks(texts, **options):
        return Encoder.fit(with_labels(as_items(texts), [0, 1] * 2), "auto", **options).blocks

    proteins = random_sequences(PROTEIN, 4, 100)
    assert "homology" in blocks(proteins, learning=True)
    assert "homology" not in blocks(proteins)
    assert "homology" not in blocks(random_sequences(PROTEIN, 4, 30), learning=True)
    for X, y in ((proteins, None), (random_sequences(DNA, 4, 100), [0, 1] * 2)):
        with pytest.raises(RarewoodError, match="needs single proteins with one label"):
            SequenceEncoder("homology").fit(X, y)


def test_saved_training_proteins_are_checked():
    items = with_labels(as_items(families(4, 2)[0]), [0, 1] * 4)
    encoder = Encoder.fit(items, "homology")
    assert_array_equal(unpack(pack(encoder)).transform(items), encoder.transform(items))
    kept = encoder.homology
    for damage in (
        {"codes": kept.codes + 1}, {"starts": kept.starts[[0, 2, 1, *range(3, 9)]]},
        {"starts": kept.starts * 2}, {"classes": kept.classes + 1}, {"groups": kept.groups[1:]},
        {"scores": kept.scores[:4]},
    ):  # fmt: skip
        with pytest.raises(RarewoodError):
            unpack(pack(replace(encoder, homology=replace(kept, **damage))))
