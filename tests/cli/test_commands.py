import os
import shutil
import stat
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from samples import YEAST, command, mixed_frame, run_command
from sklearn.metrics import average_precision_score, matthews_corrcoef, roc_auc_score

import rarewood as package
from rarewood import ForestClassifier, load

FOREST = ["--method", "forest", "--trees", 60]


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("files")
    for seed, name in enumerate(("train", "test")):
        mixed_frame(seed).to_csv(folder / f"{name}.csv", index=False)
    forest = ForestClassifier(60, random_state=0).fit(folder / "train.csv", groups="protein")
    forest.save(folder / "m.rw")
    return folder / "m.rw", folder / "train.csv", folder / "test.csv"


def test_train_says_what_it_took_and_equals_python(rarewood, files):
    printed = rarewood("train", files[1], "-o", "m.rw", "--group", "protein", *FOREST)
    assert "Label: class (other: 2,760, site: 240)\nPositive class: site" in printed
    assert Path("m.rw").read_bytes() == files[0].read_bytes()
    assert os.listdir() == ["m.rw"]  # noqa: PTH208
    assert rarewood("describe", "m.rw") == printed


def test_the_default_prints_its_leaderboard(rarewood):
    printed = rarewood("train", YEAST, "-o", "m.rw", "--members", "logistic,naive_bayes")
    assert "logistic" in printed
    assert "kept" in printed


@pytest.mark.parametrize("suffix", ["csv", "tsv", "parquet"])
def test_predict_and_evaluate_agree_with_scikit_learn(rarewood, files, suffix):
    rarewood("predict", files[0], files[2], "-o", f"p.{suffix}")
    found = (
        pd.read_parquet("p.parquet")
        if suffix == "parquet"
        else pd.read_csv(f"p.{suffix}", sep=r"[,\t]", engine="python")
    )
    assert list(found) == ["row", "prediction", "p_other", "p_site"]
    np.testing.assert_array_equal(found["row"], np.arange(1, 3001))
    np.testing.assert_allclose(found.iloc[:, 2:], load(files[0]).predict_proba(files[2]))
    truth, called = pd.read_csv(files[2])["class"] == "site", found["prediction"] == "site"
    figures = rarewood("evaluate", files[0], files[2], "--json")
    assert figures["auc"] == pytest.approx(roc_auc_score(truth, found["p_site"]))
    assert figures["average_precision"] == pytest.approx(
        average_precision_score(truth, found["p_site"])
    )
    assert figures["mcc"] == pytest.approx(matthews_corrcoef(truth, called))
    assert figures["tpr_tnr"] == pytest.approx(called[truth].mean() * (~called[~truth]).mean())
    assert figures["data"]["rows_seen_in_training"] == 0


def test_evaluate_notices_the_training_rows(rarewood, files):
    assert "3,000 of these rows were in the training data" in rarewood("evaluate", *files[:2])


def test_evaluate_weights_rows_as_training_did(rarewood):
    frame = mixed_frame(n_rows=600).drop(columns="protein")
    frame.insert(0, "w", 1 + 9 * (frame["f0"] > 1))
    frame[:300].to_csv("train.csv", index=False)
    frame[300:].to_csv("test.csv", index=False)
    rarewood("train", "train.csv", "--weight", "w", "-o", "m.rw", *FOREST)
    truth, scores = frame["class"][300:] == "site", load("m.rw").predict_proba("test.csv")[:, 1]
    found = rarewood("evaluate", "m.rw", "test.csv", "--json")
    assert "weighted by w" in found["scheme"]
    expected = roc_auc_score(truth, scores, sample_weight=frame["w"][300:])
    assert found["auc"] == pytest.approx(expected, abs=1e-4)
    found = rarewood("evaluate", "m.rw", "test.csv", "--ignore", "w", "--json")
    assert found["auc"] == pytest.approx(roc_auc_score(truth, scores), abs=1e-4)
    assert "unweighted" in found["data"]["notes"][-1]


def test_cv_is_near_the_test_score(rarewood, files):
    found = rarewood("cv", files[1], "--group", "protein", *FOREST, "--json")
    assert (found["n_rows"], len(found["folds"])) == (3000, 5)
    tested = rarewood("evaluate", files[0], files[2], "--json")
    assert found["auc"] == pytest.approx(tested["auc"], abs=0.03)


def test_other_operating_points(rarewood, files):
    truth = pd.read_csv(files[2])["class"] == "site"

    def called(*wish):
        rarewood("predict", files[0], files[2], "-o", "p.csv", *wish)
        return pd.read_csv("p.csv")["prediction"] == "site"

    assert called("--min-recall", 0.97)[truth].mean() > 0.94
    assert truth[called("--min-precision", 0.8)].mean() > 0.72
    assert (called("--threshold", 0.6) == (pd.read_csv("p.csv")["p_site"] > 0.6)).all()
    assert "only one" in rarewood(
        "predict", *files[:2], "--threshold", 0.1, "--min-recall", 0.5, fails=True
    )


def test_explanations_name_the_signal_for_positives_only(rarewood, files):
    rarewood("predict", files[0], files[2], "-o", "p.csv", "--explain", "--threshold", 0.7)
    found = pd.read_csv("p.csv")
    assert (found["explanation"].notna() == (found["prediction"] == "site")).all()
    assert found["explanation"].dropna().str.match("f[012] = ").mean() > 0.9


def test_multi_label_files(rarewood):
    frame = mixed_frame(n_rows=600).drop(columns=["protein", "class"])
    frame.assign(go_a=(frame["f0"] > 0) * 1, go_b=(frame["f2"] > 1) * 1).to_csv(
        "t.csv", index=False
    )
    assert rarewood("cv", "t.csv", "--label", "go_*", *FOREST, "--json")["micro_f1"] > 0.9
    assert "Micro-F1" in rarewood("train", "t.csv", "--label", "go_*", "-o", "m.rw", *FOREST)
    assert rarewood("predict", "m.rw", "t.csv").startswith(
        "row,prediction_go_a,p_go_a,prediction_go_b"
    )


@pytest.mark.parametrize(("no", "yes"), [(0, 1), ("no", "yes"), ("inactive", "active")])
def test_labels_in_words_and_one_that_never_occurs(rarewood, no, yes):
    frame = mixed_frame(n_rows=600).drop(columns=["protein", "class"])
    frame = frame.assign(go_a=np.where(frame["f0"] > 1, yes, no), go_b=no)
    frame.to_csv("t.csv", index=False)
    rarewood("train", "t.csv", "--label", "go_*", "-o", "m.rw", *FOREST)
    rarewood("predict", "m.rw", "t.csv", "-o", "p.csv")
    found = pd.read_csv("p.csv")[["p_go_a", "p_go_b"]].mean()
    assert list(found) == pytest.approx([(frame["f0"] > 1).mean(), 0], abs=0.02)
    assert rarewood("evaluate", "m.rw", "t.csv", "--json")["micro_f1"] > 0.9
    frame.assign(go_b=np.arange(600) % 3).to_csv("t.csv", index=False)
    assert "two values" in rarewood("cv", "t.csv", "--label", "go_*", fails=True)


def test_folds_serve_every_label(rarewood):
    frame = mixed_frame(n_rows=300).drop(columns=["protein", "class"])
    rare, lone = (frame["f0"].rank(ascending=False) <= n for n in (5, 1))
    first = pd.Series([0, 1]).reindex(frame.index)  # two rows could not fill five folds
    frame.assign(go_a=first, go_b=rare * 1, go_c=lone * 1).to_csv("t.csv", index=False)
    found = rarewood("cv", "t.csv", "--label", "go_*", *FOREST, "--json")
    (note,) = (text for text in found["data"]["notes"] if "only one fold" in text)
    assert "go_c" in note
    assert "go_b" not in note
    frame.assign(go_a=lone * 1, go_b=lone * 1).to_csv("t.csv", index=False)
    assert "nothing to learn" in rarewood("cv", "t.csv", "--label", "go_*", *FOREST, fails=True)


def test_printing_to_a_log_appends(files, tmp_path):
    (tmp_path / "log").write_text("earlier\n")
    with (tmp_path / "log").open("a") as log:
        subprocess.run(command("predict", *files[:2], "-o", "/dev/stdout"), stdout=log, check=True)
    assert (tmp_path / "log").read_text().startswith("earlier\nrow,")


def test_describe_agrees_with_pandas(rarewood, files):
    found, frame = rarewood("describe", files[1], "--json"), pd.read_csv(files[1])
    columns = {column["name"]: column for column in found["features"]}
    assert found["labels"][0]["counts"] == [2760, 240]
    assert columns["tissue"]["commonest"] == frame["tissue"].value_counts().to_dict()
    assert columns["f1"]["missing"] == frame["f1"].isna().sum()
    for statistic in ("min", "mean", "max"):
        assert columns["f1"][statistic] == pytest.approx(frame["f1"].agg(statistic), rel=1e-5)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["train", "absent.csv", "-o", "m.rw"], "absent.csv"),
        (["train", YEAST, "-o", "no/m.rw"], "no folder"),
        (["train", "own.csv", "-o", "own.csv"], "also an input"),
        (["train", YEAST, "-o", "m.rw", "--label", "sight"], "sight"),
        (["train", YEAST, "-o", "m.rw", "--memory", "10MB"], "pass --memory"),
        (["train", YEAST, "-o", "m.rw", "--time", "soon"], "soon"),
        (["train", YEAST, "-o", "m.rw", "--set", "depth=3"], "no setting depth"),
        (["train", YEAST, "-o", "m.rw", "--paper", *FOREST], "--paper needs"),
        (["train", YEAST, "-o", "m.rw", "--positive", "ME9"], "ME9"),
        (["cv", YEAST, "--group", "erl"], "lower --folds"),
        (["predict", YEAST, YEAST], "not a whole Rarewood model"),
        (["predict", "absent.rw", YEAST], "absent.rw"),
    ],
)
def test_mistakes_get_one_line_and_leave_nothing(rarewood, arguments, cause):
    shutil.copy(YEAST, "own.csv")
    assert cause in rarewood(*arguments, "--quiet", fails=True)
    assert [file.read_bytes() for file in Path().iterdir()] == [Path(YEAST).read_bytes()]


def test_a_bad_row_far_down_leaves_the_older_predictions(rarewood, files):
    Path("p.csv").write_text("older")
    Path("bad.csv").write_text(files[2].read_text() + "1,2\n1,2,3\n")
    assert "3002" in rarewood("predict", files[0], "bad.csv", "-o", "p.csv", fails=True).replace(
        ",", ""
    )
    assert Path("p.csv").read_text() == "older"


def imported(*arguments):
    lines = subprocess.run(
        [sys.executable, "-X", "importtime", *command(*arguments)[1:]],
        capture_output=True, text=True, check=True,
    ).stderr.splitlines()  # fmt: skip
    return {line.split("|")[-1].strip().split(".")[0] for line in lines}


def test_help_and_predict_import_nothing_heavy(files):
    assert not imported("--help") & {"numpy", "numba", "pyarrow"}
    assert not imported("predict", files[0], files[2]) & {
        "sklearn",
        "pandas",
        "lightgbm",
        "biotite",
    }


def test_output_piped_to_head(files):
    arguments = command("predict", files[0], files[1], files[2], "--quiet")
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stdout.readline().startswith(b"row,")
        process.stdout.close()
        assert process.stderr.read() == b""


def test_nowhere_to_cache_kernels(files, tmp_path):
    """Files stand where the cache folders would go, which stops the superuser too."""
    source = Path(package.__file__).parent
    copy = shutil.copytree(
        source, tmp_path / "rarewood", ignore=shutil.ignore_patterns("__pycache__")
    )
    for folder in [path.parent for path in copy.rglob("__init__.py")]:
        (folder / "__pycache__").touch(stat.S_IREAD)
    nowhere = str(copy / "__pycache__")
    environment = {"PYTHONPATH": str(tmp_path), "HOME": nowhere, "XDG_CACHE_HOME": nowhere}
    done = run_command("predict", files[0], files[2], env=environment)
    assert done.stdout.count("\n") == 3001
    assert "Compiling" in done.stderr


def test_an_interrupt_that_numba_wraps_is_an_interrupt(rarewood, monkeypatch):
    def wrapped():
        raise SystemError("a kernel returned with an exception set") from KeyboardInterrupt()

    monkeypatch.setattr("rarewood.cli.app.app", wrapped)
    monkeypatch.setattr("os._exit", sys.exit)
    assert "interrupted" in rarewood(fails=True)
