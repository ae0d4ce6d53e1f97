"""The contact commands, from files to files."""

import json
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pyarrow.parquet as pq
import pytest
from numpy.testing import assert_allclose
from protein_samples import EXAMPLE, SHARED, chains, naive_pairs, needs_shared, write_protein
from sklearn.metrics import roc_auc_score
from typer.testing import CliRunner

from rarewood.bio.proteins.archive import read_archive, write_archive
from rarewood.bio.proteins.features import NAMES
from rarewood.cli.app import app
from rarewood.errors import RarewoodError
from rarewood.plain import unpack
from rarewood.predictors.file import read_model

PROFILE = EXAMPLE.with_name("1BM8_A.pssm")
FOREST = ("--method", "forest", "--trees", 30)


def rarewood(*arguments):
    result = CliRunner().invoke(app, [*map(str, arguments), "--quiet"], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result


def contacts(*arguments):
    return rarewood("contacts", *arguments)


def read_rr(path):
    rows = [line.split() for line in path.read_text().splitlines() if line[0].isdigit()]
    return {(int(i) - 1, int(j) - 1): float(p) for i, j, _, _, p in rows}


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    path = tmp_path_factory.mktemp("contacts") / "model.rw"
    contacts("train", EXAMPLE, "-o", path, *FOREST, "--sample", 0.4)
    return path


def test_a_model_learns_from_the_training_chains_only(model):
    figures = json.loads(contacts("evaluate", model, EXAMPLE, "--json").stdout)
    assert (figures["n_chains"], figures["chains_seen_in_training"]) == (8, 0)
    assert figures["auc"] > 0.62
    assert figures["short_top_l5"] > 3 * figures["n_positives"] / figures["n_rows"]
    encoder = unpack(read_model(model).encoder)
    assert encoder.notes["targets"]["SS"] == {"supplied": 40, "computed": 0}
    printed = contacts("evaluate", model, EXAMPLE, "--chain", chains()[0].id).stdout
    assert f"scores flatter: {chains()[0].id}" in printed
    assert "Top L/5" in printed


def test_evaluate_scores_the_map_that_predict_writes(model, tmp_path):
    contacts("predict", model, PROFILE, "-o", tmp_path / "map.rr")
    (chain,) = (chain for chain in chains() if chain.id == PROFILE.stem)
    written, truth = read_rr(tmp_path / "map.rr"), naive_pairs(chain)
    lines = (tmp_path / "map.rr").read_text().splitlines()
    assert (lines[0], "".join(lines[4:6]), lines[-1]) == ("PFRMAT RR", chain.sequence, "END")
    assert list(written.values()) == sorted(written.values(), reverse=True)
    assert len(written) == len(truth)
    assert (tmp_path / "map.png").read_bytes().startswith(b"\x89PNG")

    figures = json.loads(contacts("evaluate", model, EXAMPLE, "--chain", chain.id, "--json").stdout)
    scores, labels = np.array([(written[i, j], label) for i, j, label in truth]).T
    assert figures["auc"] == pytest.approx(roc_auc_score(labels, scores), abs=1e-4)
    assert figures["tpr"] == pytest.approx((scores[labels > 0] > figures["threshold"]).mean())


def test_the_table_gives_the_same_predictions_as_the_chains(model, tmp_path):
    table, rows = tmp_path / "pairs.parquet", tmp_path / "rows.parquet"
    contacts("table", PROFILE, "-o", table, "--states", model)
    assert pq.read_schema(table).names == ["pair", "chain", *NAMES]
    rarewood("predict", model, table, "-o", rows)
    contacts("predict", model, PROFILE, "-o", tmp_path / "map.rr", "--no-picture")
    written, found = read_rr(tmp_path / "map.rr"), pq.read_table(rows).to_pydict()
    pairs = [tuple(int(n) - 1 for n in name.split(":")[1:]) for name in found["id"]]
    assert_allclose(found["p_1"], [written[pair] for pair in pairs], atol=1e-6)


def test_a_model_of_a_competition_style_file_needs_no_conversion(model, tmp_path):
    table, plain = tmp_path / "pairs.arff", tmp_path / "plain.rw"
    contacts("table", EXAMPLE, "-o", table, "--states", model, "--sample", 0.05, "--no-names")
    rarewood("train", table, "-o", plain, *FOREST)
    figures = json.loads(contacts("evaluate", plain, EXAMPLE, "--states", model, "--json").stdout)
    assert figures["auc"] > 0.55
    told = contacts(
        "predict", plain, PROFILE, "-o", tmp_path / "map.rr", "--no-picture", "--top", 7
    )
    assert "bundled chains and are weak" in told.stderr
    assert len(read_rr(tmp_path / "map.rr")) == 7


@needs_shared
def test_a_contact_model_and_the_real_competition_rows_fit_each_other(model, tmp_path):
    real = SHARED / "wide" / "ecbdl14_sample100.parquet"
    assert json.loads(rarewood("evaluate", model, real, "--json").stdout)["auc"] > 0.55
    rarewood("train", real, "-o", tmp_path / "real.rw", *FOREST)
    found = contacts("evaluate", tmp_path / "real.rw", EXAMPLE, "--states", model, "--json")
    assert json.loads(found.stdout)["auc"] > 0.55


def test_a_folder_trains_the_same_model_on_any_number_of_threads(tmp_path):
    for chain in chains()[:5]:
        write_protein(tmp_path / "proteins", chain, range(2, 50))
    for jobs in (1, 2):
        output = tmp_path / f"{jobs}.rw"
        found = contacts("train", tmp_path / "proteins", "-o", output, *FOREST, "--jobs", jobs)
    assert (tmp_path / "1.rw").read_bytes() == (tmp_path / "2.rw").read_bytes()
    assert f"{5 * 42 * 43 // 2:,} rows" in found.stdout
    assert "SS computed for 5" in found.stdout
    assert sorted(path.name for path in tmp_path.iterdir()) == ["1.rw", "2.rw", "proteins"]


def test_mutants_of_a_protein_are_held_out_with_it(tmp_path):
    mutants = [
        replace(chain, id=f"{chain.id}{letter}", sequence=letter * 2 + chain.sequence[2:])
        for chain in chains()[:4]
        for letter in "WYF"
    ]
    write_archive(mutants, tmp_path / "mutants.parquet")
    found = contacts("train", tmp_path / "mutants.parquet", "-o", tmp_path / "m", *FOREST, "--json")
    figures = json.loads(found.stdout)
    assert "12 proteins are over 60% identical" in " ".join(figures["data"]["notes"])
    assert figures["auc"] < 0.85  # a forest that has seen a chain's mutant scores nearly 1


def test_select_writes_a_split_file(tmp_path):
    output = tmp_path / "chosen.parquet"
    with pytest.raises(RarewoodError, match=r"no chain passes .*no stated resolution"):
        contacts("select", EXAMPLE, "-o", output)
    contacts("select", EXAMPLE, "-o", output, "--resolution", "inf", "--identity", 0.9)
    assert [chain.split for chain in read_archive(output)].count("test") == 5


def test_chain_names_stay_text_and_inside_the_folder(model, tmp_path):
    odd = [replace(c, id=name) for c, name in zip(chains(), ("../up", "$\\bad{ x$"), strict=False)]
    write_archive(odd, tmp_path / "odd.parquet")
    contacts("predict", model, tmp_path / "odd.parquet", "-o", tmp_path / "maps")
    names = sorted(path.name for path in (tmp_path / "maps").iterdir())
    assert names == ["_._up.png", "_._up.rr", "__bad__x_.png", "__bad__x_.rr"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([EXAMPLE], "choose one with --chain"),
        ([PROFILE, "--picture", "map.bmp"], "a picture's name ends in"),
        ([PROFILE, "--states", EXAMPLE], "has its own state predictors"),
        ([EXAMPLE, "--ss2", PROFILE], "go with one profile"),
        (["missing.pssm"], "does not exist"),
    ],
)
def test_a_refused_prediction_writes_nothing(model, tmp_path, arguments, message):
    with pytest.raises(RarewoodError, match=message):
        contacts("predict", model, *arguments, "-o", tmp_path / "map.rr")
    assert not any(tmp_path.iterdir())


def test_a_model_of_another_table_is_refused(tmp_path):
    rarewood("train", EXAMPLE.with_name("yeast.csv"), "-o", tmp_path / "yeast.rw", *FOREST)
    with pytest.raises(RarewoodError, match="not a contact model"):
        contacts("evaluate", tmp_path / "yeast.rw", EXAMPLE)


def test_predict_imports_no_learning_library(model, tmp_path):
    command = [sys.executable, "-X", "importtime", "-m", "rarewood", "contacts", "predict"]
    command += [model, PROFILE, "-o", tmp_path / "map.rr", "--no-picture"]
    imports = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert not [name for name in ("sklearn", "biotite", "matplotlib") if f" {name}\n" in imports]
