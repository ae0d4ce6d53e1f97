"""FASTA through the commands."""

import csv
import io
import json
import subprocess
import sys

import numpy as np
import pytest
from sequence_samples import (
    DNA,
    PROTEIN,
    families,
    mutated,
    random_pairs,
    random_sequences,
    two_classes,
    write_fasta,
    write_pairs,
)
from typer.testing import CliRunner

from rarewood import ForestClassifier, RarewoodError, load, read_sequences
from rarewood.cli.app import app

FOREST = ("--method", "forest", "--trees", 30)


def run(*arguments):
    return CliRunner().invoke(app, [*map(str, arguments), "--quiet"], catch_exceptions=False).stdout


def figures(*arguments):
    return json.loads(run(*arguments, "--json"))


def rows(*arguments):
    return list(csv.DictReader(io.StringIO(run(*arguments))))


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """A folder with a file for each class, and the model of them."""
    folder = tmp_path_factory.mktemp("classes")
    paths = map(write_fasta, (folder / "pos.fa", folder / "neg.fa"), two_classes())
    run("train", *paths, "-o", folder / "m.rw", *FOREST)
    return folder


def test_all_forms_of_labels_give_the_same_predictions(trained, tmp_path):
    rich, poor = two_classes()
    labels = ["pos"] * len(rich) + ["neg"] * len(poor)
    headed = write_fasta(
        tmp_path / "h.txt", rich + poor, [f"s{k}|{y}" for k, y in enumerate(labels)]
    )
    table = tmp_path / "labels.csv"
    table.write_text("".join(f"x{k},{y}\n" for k, y in enumerate(labels)))
    expected = rows("predict", trained / "m.rw", trained / "pos.fa")
    assert [(row["id"], row["prediction"]) for row in expected[:2]] == [
        ("pos0", "pos"),
        ("pos1", "pos"),
    ]
    for data in ([headed], [write_fasta(tmp_path / "x.fa", rich + poor), "--labels", table]):
        run("train", *data, "-o", tmp_path / "m.rw", *FOREST)
        assert rows("predict", tmp_path / "m.rw", trained / "pos.fa") == expected


def test_evaluate_counts_training_sequences_and_scores_without_them(trained, tmp_path):
    rich, poor = two_classes(10, seed=5)
    seen = [text.lower() for text in two_classes()[0][:4]]
    found = figures(
        "evaluate", trained / "m.rw", write_fasta(tmp_path / "test_pos.fa", rich),
        write_fasta(tmp_path / "test_neg.fa", poor + seen),
    )  # fmt: skip
    assert found["data"]["rows_seen_in_training"] == 4
    assert (found["n_rows"], found["unseen"]["n_rows"]) == (34, 30)
    assert found["unseen"]["accuracy"] > 0.95 > found["accuracy"]


def test_near_copies_share_a_fold_unless_asked_otherwise(tmp_path):
    rng = np.random.default_rng(0)
    texts = [mutated(s, DNA, 0.05, rng) for s in random_sequences(DNA, 60, 60) for _ in range(5)]
    path = write_fasta(tmp_path / "x.fa", texts, [f"s{k}|{k // 5 % 2}" for k in range(300)])
    command = ("cv", path, *FOREST, "--folds", 3)
    assert figures(*command)["auc"] < 0.7
    assert figures(*command, "--split", "random")["auc"] > 0.9
    assert figures(*command, "--identity", 0.99)["auc"] > 0.9


def test_relatives_lend_their_labels_unless_they_are_held_out_together(tmp_path):
    texts, y = families(60, 3)
    path = write_fasta(tmp_path / "x.fa", texts, [f"s{k}|{label}" for k, label in enumerate(y)])
    for command in (("cv", path, "--folds", 3), ("train", path, "-o", tmp_path / "m.rw")):
        assert figures(*command, *FOREST, "--identity", 0.4)["auc"] < 0.7
        assert figures(*command, *FOREST)["auc"] > 0.9
    new = [mutated(text, PROTEIN, 0.3, np.random.default_rng(1)) for text in texts]
    assert np.mean(load(tmp_path / "m.rw").predict(new) == y) > 0.95
    tested = [texts[0], "W" + texts[3], *new[2:12]]
    path = write_fasta(tmp_path / "t.fa", tested, [f"t{k}|{k % 2}" for k in range(12)])
    found = figures("evaluate", tmp_path / "m.rw", path)
    assert (found["data"]["rows_seen_in_training"], found["data"]["rows_near_training"]) == (1, 1)
    assert found["unseen"]["n_rows"] == 10


def test_copies_with_conflicting_labels_and_shortcuts_are_reported(tmp_path):
    texts = random_sequences(DNA, 160, (50, 70))
    positives = [text + "CCA" for text in texts[:60]]
    negatives = write_fasta(tmp_path / "neg.fa", texts[60:] + positives[:1])
    shown = run(
        "train",
        write_fasta(tmp_path / "pos.fa", positives),
        negatives,
        "-o",
        tmp_path / "m",
        *FOREST,
    )
    assert "2 rows have the same features but conflicting labels" in shown
    assert "rule on the last three letters" in shown
    assert "first three letters" not in shown


def test_ilearn_testing_sequences_are_kept_for_evaluate(tmp_path):
    rich, poor = two_classes()
    headers = [f"s{k}|{int(k < 40)}|{'training' if k % 4 else 'testing'}" for k in range(120)]
    path, model = write_fasta(tmp_path / "x.txt", rich + poor, headers), tmp_path / "m.rw"
    assert figures("train", path, "-o", model, *FOREST)["data"]["rows"] == 90
    found = figures("evaluate", model, path)["data"]
    assert (found["rows"], found["rows_seen_in_training"]) == (30, 0)
    assert len(rows("predict", model, path)) == 120


def test_several_labels_and_groups_from_a_table(tmp_path):
    rich, poor = two_classes()
    table = tmp_path / "labels.tsv"
    lines = [f"x{k}\t{int(k < 40)}\t{k % 2}\tg{k % 20}\n" for k in range(120)]
    table.write_text("".join(["id\tgo_a\tgo_b\tgenome\n", *lines]))
    data = (write_fasta(tmp_path / "x.fa", rich + poor), "--labels", table)
    model = tmp_path / "m.rw"
    shown = run("train", *data, "--label", "go_*", "--group", "genome", "-o", model, *FOREST)
    assert "grouped by genome" in shown
    assert [each["label"] for each in figures("evaluate", model, *data)["labels"]] == [
        "go_a",
        "go_b",
    ]


def test_weights_are_remembered_and_a_bad_one_is_named(tmp_path):
    rich, poor = two_classes()
    table, model = tmp_path / "labels.tsv", tmp_path / "m.rw"
    lines = [f"x{k}\t{int(k < 40)}\t{1 + k % 2}.5\n" for k in range(120)]
    table.write_text("".join(["id\tbinds\ttrust\n", *lines]))
    data = (write_fasta(tmp_path / "x.fa", rich + poor), "--labels", table)
    run("train", *data, "--weight", "trust", "-o", model, *FOREST)
    assert "weighted by trust" in run("evaluate", model, *data)
    unweighted = run("evaluate", model, *data, "--ignore", "trust")
    assert "figures are unweighted" in unweighted
    assert "weighted by trust" not in unweighted
    assert "trust" not in rows("encode", *data, "--model", model)[0]
    table.write_text(table.read_text().replace("2.5", "2,5"))
    with pytest.raises(RarewoodError, match="line 3: the weight '2,5'"):
        run("evaluate", model, *data)


def test_labels_called_cluster_are_not_taken_for_the_groups(tmp_path):
    rich, poor = two_classes()
    table, model = tmp_path / "labels.csv", tmp_path / "m.rw"
    data = (write_fasta(tmp_path / "x.fa", rich + poor), "--labels", table)
    found = []
    for name in ("cluster", "kind"):
        table.write_text(f"id,{name}\n" + "".join(f"x{k},{'ab'[k % 2]}\n" for k in range(120)))
        run("train", *data, "-o", model, *FOREST, "--set", "max_depth=2")
        found.append(figures("evaluate", model, *data)["intervals"])
    assert found[0] == found[1]


def test_encode_hides_near_copies_from_homology_or_says_that_it_cannot(tmp_path):
    texts = random_sequences(PROTEIN, 20, 100)
    texts += ["W" + text for text in texts]
    path = write_fasta(tmp_path / "x.fa", texts, [f"s{k}|{k % 2}" for k in range(40)])
    table = rows("encode", path, "--encoders", "homology")
    assert [row["cluster"] for row in table] == [str(k + 1) for k in range(20)] * 2
    assert max(float(row[f"homology_best{row['class']}"]) for row in table) < 3
    run("train", path, "-o", tmp_path / "m.rw", *FOREST)
    printed = CliRunner().invoke(app, ["encode", str(path), "--model", str(tmp_path / "m.rw")])
    assert "40 sequences were in the model's training data" in printed.stderr


@pytest.mark.parametrize("ending", ["csv", "parquet", "arff"])
def test_an_encoded_table_gives_the_sequences_predictions(trained, tmp_path, ending):
    paths, table = (trained / "pos.fa", trained / "neg.fa"), tmp_path / f"x.{ending}"
    run("encode", *paths, "--model", trained / "m.rw", "-o", table)
    direct, encoded = (rows("predict", trained / "m.rw", *data) for data in (paths, [table]))
    assert [row["p_pos"] for row in encoded] == [row["p_pos"] for row in direct]


def test_encode_writes_ids_clusters_features_and_labels(tmp_path):
    path = write_fasta(tmp_path / "x.fa", ["AACC", "GGGT", "aacc"], ["a|1", "b|0", "c|1"])
    assert run("encode", path, "--encoders", "kmer:1", "--identity", 0.8).splitlines() == [
        "id,cluster,kmer_A,kmer_C,kmer_G,kmer_T,class",
        "a,1,0.5,0.5,0,0,1",
        "b,2,0,0,0.75,0.25,0",
        "c,1,0.5,0.5,0,0,1",
    ]


def test_input_of_the_wrong_kind_is_refused(trained, tmp_path):
    model, output = trained / "m.rw", tmp_path / "out.csv"
    protein = write_fasta(tmp_path / "p.fa", ["MKVLWEEF"])
    (tmp_path / "t.csv").write_text("a,b\n1,0\n")
    for arguments, message in (
        (("predict", model, protein), "protein sequences where dna"),
        (("predict", model, trained / "pos.fa", "--pairs", tmp_path / "t.csv"), "not pairs"),
        (("train", protein), "has no labels; give one FASTA file for each class"),
        (("train", f"1={protein}", f"0={protein}"), "given twice"),
        (("train", protein, "--label", "x"), "--labels FILE"),
        (("train", tmp_path / "t.csv", "--encoders", "ctd"), "--encoders is for sequences"),
        (("train", trained / "*.fa", "--identity", 80), "write 80% as 0.8"),
    ):
        with pytest.raises(RarewoodError, match=message):
            run(*arguments, "-o", output)
        assert not output.exists()


def test_predict_imports_no_scikit_learn(trained):
    command = [sys.executable, "-X", "importtime", "-m", "rarewood", "predict"]
    done = subprocess.run(
        [*command, trained / "m.rw", trained / "pos.fa"], capture_output=True, text=True
    )
    assert done.stdout.startswith("id,prediction")
    assert not any(f" {name}\n" in done.stderr for name in ("sklearn", "pandas", "biotite"))


PROTEINS = random_sequences(PROTEIN, 120, (40, 60))
PAIRS = random_pairs(120, 900)
SMALL = ("--encoders", "kmer:1,network", *FOREST)


def test_recognising_proteins_scores_well_only_on_known_ones(tmp_path):
    sticky = np.arange(120) % 3 == 0  # nothing in the sequence says so
    labels = sticky[PAIRS].any(axis=1)
    fasta, pairs = write_pairs(tmp_path, PROTEINS, PAIRS, labels)
    model = tmp_path / "m.rw"
    shown = run("train", fasta, "--pairs", pairs, "-o", model, *SMALL)
    assert "pairs of two unseen proteins" in shown
    assert "only recognises the two sequences" in shown
    for found in (
        load(model).validation_,
        figures("cv", fasta, "--pairs", pairs, "--folds", 3, *SMALL),
    ):
        assert found["auc"] > 0.9
        assert found["unseen"]["auc"] < 0.7

    # Renamed, reversed, and with new proteins among them.
    proteins = [*random_sequences(PROTEIN, 2, 50, seed=9), *PROTEINS]
    tested = [(0, 1), (0, 5), *(PAIRS[:20, ::-1] + 2)]
    fasta, pairs = write_pairs(tmp_path, proteins, tested, [0, 1, *labels[:20]])
    found = figures("evaluate", model, fasta, "--pairs", pairs)
    assert found["data"]["pairs_by_proteins_seen"] == [1, 1, 20]
    assert found["data"]["rows_seen_in_training"] == 20
    predicted = [float(row["p_1"]) for row in rows("predict", model, fasta, "--pairs", pairs)]
    assert predicted[2:] == load(model).predict_proba(np.array(PROTEINS)[PAIRS[:20]])[:, 1].tolist()


def test_new_proteins_are_judged_as_without_the_network_and_python_does_the_same(tmp_path):
    fasta, pairs = write_pairs(tmp_path, PROTEINS, PAIRS, (PAIRS % 3 == 0).any(axis=1))
    data = (fasta, "--pairs", pairs, *FOREST, "--seed", 0)
    run("train", *data, "-o", tmp_path / "default.rw")
    run("train", *data, "-o", tmp_path / "plain.rw", "--encoders", "length,ctd")
    default, plain = load(tmp_path / "default.rw"), load(tmp_path / "plain.rw")
    new = np.array(random_sequences(PROTEIN, 400, (40, 60), seed=9)).reshape(-1, 2)
    assert len(set(plain.predict(new))) == 2
    assert default.predict(new).tolist() == plain.predict(new).tolist()
    assert default.validation_["unseen"] == plain.validation_["unseen"]
    assert default.validation_["auc"] > plain.validation_["auc"]

    fitted = ForestClassifier(30, random_state=0).fit(read_sequences(fasta, pairs=pairs))
    assert fitted.validation_ == default.validation_
    assert fitted.predict_proba(new).tolist() == default.predict_proba(new).tolist()


def test_a_signal_in_the_sequences_carries_over_to_unseen_proteins(tmp_path):
    basic = np.arange(120) % 2 == 0
    proteins = [text + "KR" * 10 * int(b) for text, b in zip(PROTEINS, basic, strict=True)]
    fasta, pairs = write_pairs(tmp_path, proteins, PAIRS, basic[PAIRS].sum(axis=1) == 1)
    assert figures("cv", fasta, "--pairs", pairs, "--folds", 2, *SMALL)["unseen"]["auc"] > 0.95


def test_random_labels_written_into_the_order_score_at_chance(tmp_path):
    labels = np.random.default_rng(0).integers(0, 2, len(PAIRS))
    ordered = np.where(labels[:, None], PAIRS[:, ::-1], PAIRS)
    fasta, pairs = write_pairs(tmp_path, PROTEINS, ordered, labels)
    found = figures("train", fasta, "--pairs", pairs, "-o", tmp_path / "m.rw", *SMALL)
    assert found["auc"] == pytest.approx(0.5, abs=0.07)
    assert any("order within a pair gives away" in note for note in found["data"]["notes"])


def test_a_handful_of_pairs_still_trains(tmp_path):
    fasta, pairs = write_pairs(tmp_path, PROTEINS[:3], [(0, 1), (1, 2)], [1, 0])
    found = figures("train", fasta, "--pairs", pairs, "-o", tmp_path / "m.rw", *FOREST)
    assert "too few pairs" in found["reason"]
    assert "too few pairs" in found["unseen"]["reason"]
