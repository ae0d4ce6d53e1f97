"""A model file opens whole, or is refused before any kernel runs."""

import io
import json
import zipfile
from dataclasses import replace

import numpy as np
import pytest
from samples import flattened, mixed_frame

import rarewood
from rarewood import ForestClassifier, RarewoodError, load
from rarewood.predictors.file import read_model, write_model

FRAME = mixed_frame(n_rows=300).drop(columns="protein")


@pytest.fixture(scope="module", params=["ForestClassifier", "PTHSClassifier"])
def saved(request, tmp_path_factory):
    path = tmp_path_factory.mktemp("saved") / "model.rw"
    estimator = getattr(rarewood, request.param)(random_state=0).fit(FRAME, "class")
    estimator.save(path)
    return estimator, path


def test_a_loaded_model_is_the_saved_one(saved):
    estimator, path = saved
    loaded = load(path)
    assert type(loaded) is type(estimator)
    assert loaded.get_params() == estimator.get_params()
    assert flattened(loaded.model_) == flattened(estimator.model_)
    np.testing.assert_array_equal(loaded.predict_proba(FRAME), estimator.predict_proba(FRAME))


@pytest.mark.parametrize(
    ("field", "value", "cause"),
    [("children", 0, "cycle"), ("children", 10**6, "outside"), ("children", -(10**6), "outside"),
     ("feature", 99, "unknown feature"), ("threshold", np.nan, "bad rule")],
)  # fmt: skip
def test_damaged_trees_are_refused(tmp_path, field, value, cause):
    model = ForestClassifier(2, random_state=0).fit(FRAME.drop(columns="tissue"), "class").model_
    model.heads[0].scorer.splits[field][0] = value
    write_model(model, tmp_path / "bad.rw")
    with pytest.raises(RarewoodError, match=cause):
        read_model(tmp_path / "bad.rw")


def rewritten(path, target, change):
    with zipfile.ZipFile(path) as source:
        members = {name: source.read(name) for name in source.namelist()}
    change(members)
    with zipfile.ZipFile(target, "w") as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return target


def test_a_newer_format_says_to_upgrade(saved, tmp_path):
    def newer(members):
        members["model.json"] = members["model.json"].replace(b'"format": ', b'"format": 9')

    with pytest.raises(RarewoodError, match=r"format 9\d.*Upgrade"):
        load(rewritten(saved[1], tmp_path / "new.rw", newer))


def test_a_pickle_inside_is_never_run(saved, tmp_path):
    def pickled(members):
        np.save(data := io.BytesIO(), np.array([print], object))
        members["0.npy"] = data.getvalue()

    with pytest.raises(RarewoodError):
        load(rewritten(saved[1], tmp_path / "pickle.rw", pickled))


def test_cut_files_are_refused(saved, tmp_path):
    data = saved[1].read_bytes()
    for length in np.linspace(0, len(data) - 1, 12).astype(int):
        (tmp_path / "cut.rw").write_bytes(data[:length])
        with pytest.raises(RarewoodError, match="not a whole"):
            load(tmp_path / "cut.rw")


def places(tree):
    for key in list(tree) if isinstance(tree, dict) else range(min(len(tree), 4)):
        yield tree, key
        if isinstance(tree[key], dict | list) and key not in ("$dict", "names"):
            yield from places(tree[key])


def test_fuzzed_files_are_refused_or_work(saved, tmp_path):
    rng = np.random.default_rng(0)
    junk = [None, -1, 0, 10**6, 0.5, "x", [], [[]], {}, True, {"$array": 0}, {"$array": 3}]

    def fuzz(members):
        if rng.random() < 0.7:
            document = json.loads(members["model.json"])
            found = list(places(document))
            tree, key = found[rng.integers(len(found))]
            tree[key] = junk[rng.integers(len(junk))]
            members["model.json"] = json.dumps(document)
        else:
            name = f"{rng.integers(len(members) - 1)}.npy"
            data = bytearray(members[name])
            data[rng.integers(min(len(data), 200))] = rng.integers(256)
            members[name] = bytes(data)

    refused = 0
    for _ in range(250):
        try:
            with np.errstate(all="ignore"):
                assert (
                    len(load(rewritten(saved[1], tmp_path / "f.rw", fuzz)).predict(FRAME[:5])) == 5
                )
        except RarewoodError:
            refused += 1
    assert 100 < refused < 250


def test_a_failed_save_leaves_the_older_file(saved, tmp_path):
    model, path = saved[0].model_, tmp_path / "model.rw"
    path.write_text("older")
    with pytest.raises(RarewoodError, match="cannot save"):
        write_model(replace(model, parameters={"member": object()}), path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["older"]
