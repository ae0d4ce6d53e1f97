"""Models saved in every released format still open, and predict what they did then."""

import io
import re
import zipfile
from importlib.resources import files
from pathlib import Path

import pandas as pd
import pytest

from rarewood import load
from rarewood.plain import Plain
from rarewood.predictors.file import FORMAT

FIXTURES = Path(__file__).parents[1] / "fixtures"


@pytest.mark.parametrize("listed", sorted(FIXTURES.glob("*/*.inputs")), ids=lambda path: path.stem)
def test_saved_models_predict_as_they_did(rarewood, monkeypatch, listed):
    monkeypatch.chdir(listed.parent)
    found = rarewood("predict", f"{listed.stem}.rw", *listed.read_text().split())
    expected = pd.read_csv(f"{listed.stem}.expected.csv")
    pd.testing.assert_frame_equal(pd.read_csv(io.StringIO(found)), expected, atol=1e-5)
    assert load(f"{listed.stem}.rw").validation_
    assert "rows" in rarewood("describe", f"{listed.stem}.rw")


@pytest.mark.parametrize("model", sorted(FIXTURES.glob("*/contacts.rw")))
def test_saved_contact_models_predict_as_they_did(rarewood, model):
    def contacts(path):
        rows = re.findall(r"^(\d+ \d+) .* (\S+)$", Path(path).read_text(), re.MULTILINE)
        return pd.Series(dict(rows)).astype(float)

    profile = files("rarewood") / "examples" / "1BM8_A.pssm"
    rarewood("contacts", "predict", model, profile, "-o", "map.rr")
    found, expected = contacts("map.rr"), contacts(model.with_suffix(".expected.rr"))
    # Another processor's rounding may tip a residue into the neighbouring state.
    assert ((found.reindex(expected.index) - expected).abs() < 1e-3).mean() > 0.9


def test_every_kind_has_a_fixture():
    saved = set()
    for path in FIXTURES.glob(f"format-{FORMAT}/*.rw"):
        load(path)
        with zipfile.ZipFile(path) as archive:
            saved |= set(re.findall(r'"\$kind": "([^"]+)"', archive.read("model.json").decode()))
    assert set(Plain.kinds) - saved <= {"foreign"}  # a user's own member, which is never saved
