"""Seeded tables, and ways to compare models, that many tests share."""

import json
import subprocess
import sys
from importlib.resources import files

import numpy as np
import pandas as pd

from rarewood.jobs.runner import Runner
from rarewood.plain import pack
from rarewood.store.ingest import ingest
from rarewood.tables.opening import open_table

YEAST = str(files("rarewood") / "examples" / "yeast.csv")


def noise(seed=0, n_rows=1000, n_features=5, n_positives=20):
    rng = np.random.default_rng(seed)
    y = rng.permutation(n_rows) < n_positives
    return rng.normal(size=(n_rows, n_features)).astype(np.float32), y.astype(int)


def signal(seed=0, n_rows=2000, n_features=8, share=0.08):
    """Positives are shifted in the first three features."""
    X, y = noise(seed, n_rows, n_features, round(share * n_rows))
    X[:, :3] += 1.2 * y[:, None]
    return X, y


def mixed_frame(seed=0, n_rows=3000, n_numeric=6):
    """Numbers, small integers, levels, missing values, a group and a text label."""
    rng = np.random.default_rng(seed)
    X, y = signal(seed, n_rows, n_numeric)
    frame = pd.DataFrame(X.round(3), columns=[f"f{j}" for j in range(n_numeric)])
    frame["count"] = (rng.poisson(3, n_rows) + y).astype(np.float32)
    frame.loc[rng.random(n_rows) < 0.1, ["f1", "count"]] = np.nan
    frame["tissue"] = np.array(["gut", "lung", "skin", "bone"])[rng.integers(0, 4 - 2 * y)]
    frame["protein"] = [f"P{k}" for k in rng.integers(0, 150, n_rows)]
    frame["class"] = np.where(y, "site", "other")
    return frame


def view_of(X, y, seed=0, runner=None, **columns):
    return ingest(open_table(X, y, **columns), runner or Runner(1), seed)


def flattened(model):
    """Every array and value of a model, in a form that `==` compares exactly."""
    return json.dumps(pack(model), default=lambda array: np.asarray(array).tobytes().hex())


def command(*arguments):
    return [sys.executable, "-m", "rarewood", *map(str, arguments)]


def run_command(*arguments, **options):
    """Run `rarewood` in a process of its own."""
    done = subprocess.run(command(*arguments), capture_output=True, text=True, **options)
    assert "Traceback" not in done.stderr
    return done


def waived(estimator):
    """What scikit-learn waives for its own forest; with a tuned threshold, also the arg max."""
    checks = dict.fromkeys(
        [f"check_sample_weight_equivalence_on_{kind}_data" for kind in ("dense", "sparse")],
        "a bootstrap of weighted rows is not one of repeated rows",
    )
    if estimator.threshold == "auto":
        checks["check_classifiers_train"] = "predict need not be the arg max"
    return checks
