"""Input that would quietly give another model than the user meant."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sequence_samples import DNA, mutated, random_sequences, write_fasta

from rarewood import ForestClassifier, RarewoodError, load

FOREST = ("--method", "forest", "--trees", 10)
N = 400
SORTED = np.arange(N) < 40


def table(label=SORTED, **columns):
    """The given columns, a feature, and a label that the table is sorted by."""
    noise = np.random.default_rng(0).normal(size=N)
    frame = pd.DataFrame(columns | {"a": noise, "label": label})
    frame.to_csv("t.csv", index=False)
    return frame


def described(rarewood, path="t.csv"):
    found = rarewood("describe", path, "--json")
    return [each["name"] for each in found["features"]], " ".join(found["notes"])


@pytest.mark.parametrize(
    "columns",
    [
        {"": np.arange(N), "X": np.arange(1, N + 1)},
        {"gene": [f"g{k}" for k in range(N)], "n": np.arange(1, N + 1)},
        {"eid": np.arange(1001, N + 1001)},
        {"sample_id": np.maximum(np.arange(N) * 7, 7)},
        {"patientID": np.arange(N) // 4},
    ],
)
@pytest.mark.parametrize("path", ["t.csv", "t.parquet"])
def test_numbers_that_identify_rows_are_left_out(rarewood, columns, path):
    table(**columns).to_parquet("t.parquet")
    features, notes = described(rarewood, path)
    assert features == ["a"]
    assert repr(list(columns)[-1]) in notes


def test_measurements_with_such_names_stay(rarewood):
    rng = np.random.default_rng(1)
    kept = {"mitotic_index": rng.integers(0, 200, N), "pct_id": rng.integers(20, 101, N)}
    table(**kept, position=np.arange(N), ward_id=np.arange(N) // 100)
    features, notes = described(rarewood)
    assert features == [*kept, "position", "ward_id", "a"]
    assert "'ward_id'; if that names related rows, give --group" in notes


def test_labels_that_were_merged_or_may_be_missing_are_named(rarewood):
    table(label=["CD4", "Cd4", "CD4", "other"] * (N // 4))
    assert "count as one (CD4, Cd4)" in rarewood("cv", "t.csv", *FOREST)
    table(label=["AA", "Aa", "aa", "NA"] * (N // 4))
    assert rarewood("describe", "t.csv", "--json")["labels"][0]["counts"] == [100] * 4
    assert described(rarewood)[1].startswith("The label 'NA' is a class")


def test_values_too_small_for_float32_are_named(rarewood):
    table(evalue=10.0 ** -np.linspace(1, 200, N), p=np.linspace(0, 1e-30, N))
    assert "under 1e-44 in 'evalue' are read as 0" in described(rarewood)[1]


def test_levels_match_in_any_case_and_new_ones_are_counted(rarewood):
    tissue = np.array(["liver", "lung", "skin", "gut"] * (N // 4))
    frame = table(tissue=tissue, allele=["A", "a"] * (N // 2), label=tissue == "gut")
    rarewood("train", "t.csv", "-o", "m.rw", *FOREST)
    frame.assign(tissue=frame["tissue"].str.title()).to_csv("title.csv", index=False)
    assert rarewood("predict", "m.rw", "title.csv") == rarewood("predict", "m.rw", "t.csv")
    frame.replace("skin", "bone").to_csv("new.csv", index=False)
    assert "100 cells of 'tissue' hold a level" in rarewood("evaluate", "m.rw", "new.csv")
    assert "cannot be ignored" in rarewood("evaluate", "m.rw", "t.csv", "--ignore", "a", fails=True)


def test_repeated_options_lose_no_column(rarewood):
    table(x=np.arange(N) % 2, y=np.arange(N) % 3 == 0)
    rarewood("train", "t.csv", "-o", "m.rw", *FOREST, "--label", "x", "--label", "y")
    assert load("m.rw").model_.schema.targets == ("x", "y")
    assert "one column" in rarewood("cv", "t.csv", "--group", "x", "--group", "y", fails=True)
    assert "--time does not apply" in rarewood("cv", "t.csv", *FOREST, "--time", "1m", fails=True)
    assert "file name" in rarewood("train", "t.csv", "-o", "-", fails=True)


def test_resampled_sequences_keep_their_clusters(rarewood):
    rng = np.random.default_rng(0)
    for seed, name in enumerate(("pos.fa", "neg.fa")):
        roots = random_sequences(DNA, 5, 100, seed)
        write_fasta(Path(name), [mutated(root, DNA, 0.02, rng) for root in roots * 4])
    rarewood("resample", "pos.fa", "neg.fa", "--sampling", "none", "-o", "o.parquet")
    assert pd.read_parquet("o.parquet")["cluster"].value_counts().tolist() == [4] * 10
    assert rarewood("describe", "o.parquet", "--json")["group"] == "cluster"


def test_a_frame_of_nothing_but_identifiers_is_refused():
    frame = pd.DataFrame({"seq": random_sequences(DNA, 60, 30)})
    with pytest.raises(RarewoodError, match="no feature to learn from"):
        ForestClassifier().fit(frame, np.arange(60) % 2)


def test_the_page_does_not_round_weights_to_counts(rarewood):
    table(w=np.full(N, 1 / N))
    rarewood("train", "t.csv", "-o", "m.rw", *FOREST, "--report", "plain.html", "--ignore", "w")
    rarewood("train", "t.csv", "-o", "m.rw", *FOREST, "--report", "w.html", "--weight", "w")
    assert "sums of weights" not in Path("plain.html").read_text()
    cells = (
        Path("w.html").read_text().split("sums of weights")[1].split("</table>")[0].split("<td>")
    )
    assert sum(float(cell.split("<")[0]) for cell in cells[1:]) == pytest.approx(1, abs=0.03)
