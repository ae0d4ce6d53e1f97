"""`rarewood rank`, from files to files."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from samples import mixed_frame

from rarewood import DEFWSelector, MSRDSelector

READING = ["t.csv", "--id", "name", "--group", "protein"]


@pytest.fixture
def frame(rarewood):
    frame = mixed_frame(n_rows=500)
    frame.insert(0, "name", [f"row{k}" for k in range(500)])
    frame.to_csv("t.csv", index=False)
    return frame


@pytest.mark.parametrize(
    ("options", "selector"),
    [
        ([], DEFWSelector()),
        (["--paper", "--set", "n_generations=5"], DEFWSelector(fitness="literal", n_generations=5)),
        (["--method", "msrd", "--distance", "cosine"], MSRDSelector(distance="cosine")),
        (["--method", "msrd", "--paper", "--features", 2], MSRDSelector(2, literal=True)),
    ],
)
def test_the_command_ranks_as_the_class_does(rarewood, frame, options, selector):
    found = rarewood("rank", *READING, *options, "--seed", 3, "-o", "ranks.csv", "--json")
    selector.set_params(random_state=3).fit(frame.drop(columns="name"), "class", groups="protein")
    order = np.argsort(selector.ranking_)
    written = pd.read_csv("ranks.csv")
    assert list(written["feature"]) == list(selector.feature_names_in_[order])
    assert list(written["kept"]) == list(selector.support_[order])
    np.testing.assert_allclose(written["weight"], selector.weights_[order], atol=1e-6)
    assert found["features"] == written.astype({"kept": bool}).to_dict("records")
    assert found["n_kept"] == selector.n_features_


@pytest.mark.parametrize("name", ["few.csv", "few.parquet", "few.arff"])
def test_the_reduced_table_holds_the_kept_columns_and_can_be_ranked_again(rarewood, frame, name):
    shown = rarewood("rank", *READING, "--features", 4, "--reduced", name, "--report", "r.html")
    assert "Kept 4." in shown
    assert "tissue" in Path("r.html").read_text()
    again = rarewood("rank", name, *READING[1:], "--method", "msrd", "--features", 9, "--json")
    assert sorted(row["feature"] for row in again["features"]) == ["f0", "f1", "f2", "tissue"]
    if name == "few.csv":
        kept = ["name", "protein", "f0", "f1", "f2", "tissue", "class"]
        pd.testing.assert_frame_equal(pd.read_csv(name), frame[kept], check_dtype=False)
    assert sorted(path.name for path in Path().iterdir()) == sorted(["t.csv", "r.html", name])


@pytest.mark.parametrize("name", ["-", "/dev/stdout"])
def test_the_ranking_can_be_piped(rarewood, frame, name):
    lines = rarewood("rank", *READING, "--features", 2, "-o", name).splitlines()
    assert lines[0] == "rank,feature,weight,kept"
    assert len(lines) == 9


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--distance", "cosine"], "defw has no setting distance"),
        (["--reduced", "t.csv"], "also an input"),
        (["--reduced", "/dev/stdout"], "needs a file"),
        (["--set", "method=1"], "no setting method"),
        (["--reduced", "few.docx"], "format"),
        (["--min-weight", 0.999, "--reduced", "few.csv"], "no feature has a weight above"),
    ],
)
def test_a_refusal_names_the_cause_and_leaves_nothing(rarewood, frame, options, message):
    assert message in rarewood("rank", *READING, "-o", "ranks.csv", *options, fails=True)
    assert [path.name for path in Path().iterdir()] == ["t.csv"]
