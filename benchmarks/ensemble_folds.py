"""The tables, outer folds and peers that the ensemble's benchmarks share.

Every method sees the same folds. Results are kept, one JSON line a fold, so that a long study can
be run in pieces and the peers need not be fitted again.
"""

import json
import time
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn import metrics
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import (
    KFold,
    StratifiedGroupKFold,
    StratifiedKFold,
    TunedThresholdClassifierCV,
)
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

N_FOLDS = 5


@dataclass
class Fold:
    """One outer split of one table."""

    table: str
    seed: int
    index: int
    X: pd.DataFrame
    y: np.ndarray
    groups: np.ndarray | None
    X_test: pd.DataFrame
    y_test: np.ndarray


def folds(data: Path, table: str, seed: int) -> Iterator[Fold]:
    """Stratified folds of `table` (such as "imbalanced/sick"), by group where it has groups."""
    frame = pd.read_parquet(data / f"{table}.parquet")
    labels = [name for name in frame if name.startswith("label_")] or "class"
    X, y = frame.drop(columns=labels), frame[labels].to_numpy()
    listing = data / f"{table}.groups.txt.gz"
    groups = np.loadtxt(listing, dtype=str) if listing.exists() else None
    kind = KFold if y.ndim > 1 else StratifiedKFold if groups is None else StratifiedGroupKFold
    with warnings.catch_warnings(action="ignore"):  # some classes have fewer rows than folds
        splits = list(kind(N_FOLDS, shuffle=True, random_state=seed).split(X, y, groups))
    for index, (train, test) in enumerate(splits):
        within = None if groups is None else groups[train]
        yield Fold(table, seed, index, X.iloc[train], y[train], within, X.iloc[test], y[test])


def tables(data: Path, folder: str) -> list[str]:
    return [f"{folder}/{path.stem}" for path in sorted((data / folder).glob("*.parquet"))]


def family(table: str) -> str:
    """The name under which a table counts: class splits of one source count once."""
    for source in ("imbalanced/yeast", "imbalanced/ecoli"):
        if table.startswith(source):
            return source
    return table


def tpr_tnr(y: np.ndarray, predicted: np.ndarray) -> float:
    """The mean over the classes in `y` of TPR x TNR, one against the rest."""
    products = [
        np.mean(predicted[y == label] == label) * np.mean(predicted[y != label] != label)
        for label in np.unique(y)
    ]
    return float(np.mean(products))


def figures(y: np.ndarray, predicted: np.ndarray, probabilities: np.ndarray) -> dict[str, float]:
    if y.ndim > 1:
        return {"micro_f1": metrics.f1_score(y, predicted, average="micro")}
    found = {"tpr_tnr": tpr_tnr(y, predicted), "accuracy": float(np.mean(y == predicted))}
    if probabilities.shape[1] == 2:
        found["auc"] = metrics.roc_auc_score(y, probabilities[:, 1])
    return found


def encoder():
    """Imputation and one-hot coding, for the peers."""
    return make_column_transformer(
        (SimpleImputer(keep_empty_features=True), make_column_selector(dtype_include="number")),
        remainder=OneHotEncoder(drop="if_binary", handle_unknown="ignore", sparse_output=False),
    )


def peer(name: str, seed: int):
    from imblearn.ensemble import BalancedRandomForestClassifier
    from lightgbm import LGBMClassifier

    steps = {
        "balanced_forest": [BalancedRandomForestClassifier(random_state=seed)],
        "logistic": [StandardScaler(), LogisticRegression(class_weight="balanced", max_iter=1000)],
        "lightgbm": [
            TunedThresholdClassifierCV(
                LGBMClassifier(n_jobs=1, verbose=-1, random_state=seed),
                scoring=metrics.make_scorer(tpr_tnr),
                random_state=seed,
            )
        ],
    }
    return make_pipeline(encoder(), *steps[name])


def fit_and_score(model, fold: Fold, **options) -> dict[str, float]:
    """Test figures, and the processor time of the fit."""
    with warnings.catch_warnings(action="ignore"):
        start = time.process_time()
        model.fit(fold.X, fold.y, **options)
        seconds = time.process_time() - start
        predicted, probabilities = model.predict(fold.X_test), model.predict_proba(fold.X_test)
    return figures(fold.y_test, predicted, probabilities) | {"seconds": seconds}


class Results:
    """Figures by method, table, seed and fold, in a file of JSON lines."""

    def __init__(self, path: Path) -> None:
        self.path = path
        lines = path.read_text().splitlines() if path.exists() else []
        self.rows = {self._key(row): row for row in map(json.loads, lines)}

    @staticmethod
    def _key(row: dict) -> tuple:
        return row["method"], row["table"], row["seed"], row["fold"]

    def get(self, method: str, fold: Fold, measure: Callable[[Fold], dict]) -> dict:
        row = {"method": method, "table": fold.table, "seed": fold.seed, "fold": fold.index}
        key = self._key(row)
        if key not in self.rows:
            self.rows[key] = row | measure(fold)
            with self.path.open("a") as file:
                print(json.dumps(self.rows[key]), file=file)
        return self.rows[key]
