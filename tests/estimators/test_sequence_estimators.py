import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal
from sequence_samples import DNA, PROTEIN, mutated, random_sequences, two_classes, write_fasta
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from rarewood import ForestClassifier, PTHSClassifier, RarewoodError, SequenceEncoder, load

RICH, POOR = two_classes()
TEXTS, Y = RICH + POOR, np.repeat([1, 0], [len(RICH), len(POOR)])


def test_the_encoder_works_in_a_pipeline():
    steps = make_pipeline(SequenceEncoder(), StandardScaler(), LogisticRegression())
    steps.set_params(sequenceencoder__encoders=["kmer:1", "kmer:2"])
    assert cross_val_score(steps, TEXTS, Y, cv=3).min() > 0.9


def test_the_encoder_keeps_scikit_learns_contract():
    encoder = SequenceEncoder("kmer:1", alphabet="rna")
    with pytest.raises(NotFittedError):
        encoder.transform(TEXTS)
    frame = clone(encoder).set_output(transform="pandas").fit_transform(pd.Series(TEXTS))
    assert list(frame) == ["kmer_A", "kmer_C", "kmer_G", "kmer_U"]
    assert_array_equal(frame, pickle.loads(pickle.dumps(encoder.fit(TEXTS))).transform(TEXTS))


def test_declared_bases_may_be_rich_in_ambiguity_codes():
    assert SequenceEncoder("kmer:1", alphabet="dna").fit_transform(["ACRYKM"]).tolist() == [
        [0.5, 0.5, 0, 0]
    ]


def test_every_form_of_input_gives_the_same_rows(tmp_path):
    path = write_fasta(tmp_path / "x.txt", TEXTS)
    encoder = SequenceEncoder().fit(TEXTS)
    for X in (
        path, str(path), [path], np.array(TEXTS), pl.Series(TEXTS), pd.DataFrame({"s": TEXTS}),
        dict(enumerate(TEXTS)), [text.lower().replace("t", "u") for text in TEXTS],
    ):  # fmt: skip
        assert_array_equal(encoder.transform(X), encoder.transform(TEXTS))


@pytest.mark.parametrize(
    ("X", "message"),
    [
        (["ACGT", None], "row 1 of X holds None"),
        (["ACGT", " "], "row 1 of X holds an empty"),
        (["AC7T"], "holds '7'"),
        ([], "expected sequences"),
        ("absent.fa", "no such file"),
        (["MKVLWEEF"], "protein sequences where dna"),
        ([("ACGT", "ACGT")], "single sequences, not pairs"),
    ],
)
def test_bad_input_is_named(X, message):
    with pytest.raises(RarewoodError, match=message):
        SequenceEncoder().fit(TEXTS).transform(X)


@pytest.mark.parametrize(
    ("texts", "present", "absent"),
    [
        (random_sequences(DNA, 9, 41), {"ends:21", "stems"}, {"kmer:4"}),
        (random_sequences(DNA, 9, (400, 900)), {"ends:25", "kmer:4"}, {"stems"}),
        (random_sequences(PROTEIN, 9, 31), {"ends:16", "kmer:2"}, set()),
        (random_sequences(PROTEIN, 9, (100, 300)), {"ctd", "patches"}, {"kmer:2"}),
    ],
)
def test_defaults_suit_the_sequences(texts, present, absent):
    chosen = set(SequenceEncoder().fit(texts).encoders_)
    assert present <= chosen
    assert not absent & chosen


def test_a_classifier_takes_sequences_and_saves_its_encoder(tmp_path):
    model = ForestClassifier(n_estimators=20, random_state=0).fit(TEXTS, Y)
    model.save(tmp_path / "m.rw")
    rich, poor = two_classes(5, seed=7)
    loaded, path = load(tmp_path / "m.rw"), write_fasta(tmp_path / "new.fa", rich + poor)
    assert loaded.predict(path).tolist() == [1] * 5 + [0] * 10
    assert loaded.predict(rich[0]).tolist() == [1]
    assert_array_equal(loaded.predict_proba(rich + poor), model.predict_proba(path))


def test_near_copies_with_arbitrary_labels_score_at_chance():
    rng = np.random.default_rng(0)
    texts = [mutated(s, DNA, 0.05, rng) for s in random_sequences(DNA, 60, 60) for _ in range(5)]
    y, model = np.repeat(np.arange(60) % 2, 5), ForestClassifier(n_estimators=40, random_state=0)
    assert model.fit(texts, y).validation_["auc"] < 0.7
    assert model.fit(texts, y, groups=np.arange(300)).validation_["auc"] > 0.95


def test_random_labels_cannot_be_decoded_from_those_of_relatives():
    rng = np.random.default_rng(0)
    texts = [mutated(s, PROTEIN, 0.14, rng) for s in random_sequences(PROTEIN, 50, 120) * 6]
    y, model = rng.integers(0, 2, 300), PTHSClassifier(members=["network"], random_state=0)
    found = model.fit(texts, y).validation_
    assert (found["scheme"], found["n_rows"]) == ("5 of 5 folds by cluster", 300)
    assert found["auc"] < 0.6  # a split of the finished table gives 0.69
    assert "reason" in model.fit(texts, y, groups=np.arange(300) % 2).validation_


def test_refits_leave_a_stray_class_out_of_the_means():
    rng = np.random.default_rng(0)
    *roots, stray = random_sequences(PROTEIN, 4, 150)
    texts = [mutated(root, PROTEIN, 0.3, rng) for root in roots for _ in range(20)] + [stray]
    found = ForestClassifier(30, random_state=0).fit(texts, np.arange(61) // 20).validation_
    assert "folds" in found["scheme"]
    assert found["unvalidated_classes"] == [3]
    assert found["balanced_accuracy"] > 0.9


def test_proteins_without_relatives_need_no_refits():
    model = ForestClassifier(n_estimators=20, random_state=0)
    model.fit(random_sequences(PROTEIN, 100, 100), np.arange(100) % 2)
    assert model.validation_["scheme"] == "out of bag"
