from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from samples import mixed_frame

from rarewood.workflows import resample

COLUMNS = ["--id", "name", "--group", "protein"]


@pytest.fixture
def frame(rarewood):
    frame = mixed_frame().sort_values("class", ignore_index=True)
    frame["tissue"] += (frame.index % 90).astype(str)  # more levels than a model keeps
    frame.insert(0, "name", [f"row é{k}" for k in frame.index])
    frame.to_csv("t.csv", index=False)
    return frame


@pytest.mark.parametrize(
    ("sampling", "ratio", "counts"),
    [("over", 1.3, (2760, 3588)), ("under", 0.5, (480, 240)), ("none", 1, (2760, 240))],
)
def test_exact_counts_of_whole_rows_in_shuffled_order(rarewood, frame, sampling, ratio, counts):
    rarewood("resample", "t.csv", "-o", "r.csv", "--sampling", sampling, "--ratio", ratio, *COLUMNS)
    found = pd.read_csv("r.csv")
    assert tuple(found["class"].value_counts()[["other", "site"]]) == counts
    original = frame.set_index("name").loc[found["name"]].reset_index()[found.columns]
    pd.testing.assert_frame_equal(found, original, check_dtype=False, atol=1e-6)
    assert found.groupby("class")["name"].agg(lambda names: np.ptp(names.value_counts())).max() <= 1
    assert abs(np.corrcoef(found.index, found["class"] == "site")[0, 1]) < 0.1


def test_shards_and_run_sizes_change_nothing(rarewood, frame, monkeypatch):
    rarewood("resample", "t.csv", "-o", "whole.csv", *COLUMNS)
    for k in range(3):
        frame[1000 * k : 1000 * (k + 1)].to_csv(f"part-{k}.csv.gz", index=False)
    monkeypatch.setattr(resample, "_RUN_BYTES", 30_000)
    rarewood("resample", "part-*", "-o", "parts.csv", *COLUMNS)
    assert Path("whole.csv").read_text() == Path("parts.csv").read_text()


def test_large_whole_numbers_are_never_rounded(rarewood, frame):
    positions = 123_456_789 + 7 * (frame.index % 500)
    frame.insert(1, "position", positions)
    frame.to_csv("t.csv", index=False)
    assert "--nominal position" in rarewood("resample", "t.csv", "-o", "r.csv", fails=True)
    rarewood("resample", "t.csv", "-o", "r.csv", "--nominal", "position")
    assert set(pd.read_csv("r.csv")["position"]) == set(positions)
