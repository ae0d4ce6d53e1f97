"""Each estimator and command beside its peer, on shapes of table that nothing was tuned on.

    python benchmarks/everything.py [--parts estimators commands]

The tables are synthetic, from a fixed seed. Peers run with their default settings on two threads;
forests have 100 trees on both sides. Quality is the AUC on 5,000 further rows.
Compile the environment's bytecode first, as pip does; otherwise imports swamp the commands.
"""

import sys
import tempfile
from pathlib import Path

import common
import numpy as np
import pandas as pd
import scipy.sparse
from lightgbm import LGBMClassifier
from sklearn.datasets import make_classification
from sklearn.ensemble import RandomForestClassifier
from sklearnex.ensemble import RandomForestClassifier as OneDalForest

from rarewood import DEFWSelector, ForestClassifier, MSRDSelector, PTHSClassifier, ROSEFWClassifier
from rarewood.scoring.metrics import score

JOBS = {"n_jobs": common.THREADS, "random_state": 0}
TEST_ROWS = 5000
SEED = 1
FORESTS = (OneDalForest, RandomForestClassifier)


def numeric(n_rows, n_features, n_classes=2, separation=1.0):
    informative = min(n_features, 12)
    X, y = make_classification(
        n_rows, n_features, n_informative=informative, n_redundant=0, n_classes=n_classes,
        weights=[0.9] if n_classes == 2 else None, class_sep=separation, random_state=SEED,
    )  # fmt: skip
    return X.astype(np.float32), y


def sparse(n_rows, n_features):
    rng = np.random.default_rng(SEED)
    X = scipy.sparse.random_array((n_rows, n_features), density=0.01, rng=rng, dtype=np.float32)
    margin = X.tocsr()[:, :100].sum(axis=1) + rng.normal(0, 0.2, n_rows)
    return X.tocsr(), (margin > np.quantile(margin, 0.9)).astype(int)


def nominal(n_rows, n_features):
    rng = np.random.default_rng(SEED)
    codes = rng.integers(0, 30, (n_rows, n_features))
    margin = rng.normal(size=(5, 30))[np.arange(5), codes[:, :5]].sum(axis=1) + rng.normal(
        size=n_rows
    )
    levels = [f"level{k}" for k in range(30)]
    frame = pd.DataFrame(
        {f"c{j}": pd.Categorical.from_codes(c, levels) for j, c in enumerate(codes.T)}
    )
    return frame, (margin > np.quantile(margin, 0.93)).astype(int)


# Each table's maker, its training rows, and the maker's further arguments.
TABLES = {
    "small": (numeric, 800, 15),
    "narrow": (numeric, 250_000, 5),
    "wide": (numeric, 250, 20_000, 2, 2.0),
    "sparse": (sparse, 8000, 4000),
    "nominal": (nominal, 50_000, 30),
    "6 classes": (numeric, 30_000, 40, 6),
    "30 classes": (numeric, 10_000, 25, 30),
}


def as_numbers(X):
    return X.apply(lambda column: column.cat.codes) if isinstance(X, pd.DataFrame) else X


def measure(model, X, y):
    cut = len(y) - TEST_ROWS
    model.fit(X[:200], y[:200] % 2)  # warm
    fit, _ = common.timed(lambda: model.fit(X[:cut], y[:cut]), at_least=0.3)
    rest, one = X[cut:], X[:1]
    predict, probabilities = common.timed(lambda: model.predict_proba(rest), at_least=0.1)
    one_row, _ = common.timed(lambda: model.predict_proba(one), at_least=0.05)
    return fit, predict, one_row, score("auc", y[cut:], probabilities)


def estimators(arguments):
    common.print_header(
        "Table", "Ours", "Peer", "Fit, s", "Fit ratio", "Predict ratio", "One-row ratio",
        "AUC", "Peer's",
    )  # fmt: skip
    for table in arguments.tables:
        make, n_rows, *shape = TABLES[table]
        title, (X, y) = f"{table}, {n_rows:,} x {shape[0]:,}", make(n_rows + TEST_ROWS, *shape)
        forests = np.array([measure(each(**JOBS), as_numbers(X), y) for each in FORESTS])
        peers = {
            "the better forest": (*forests[:, :3].min(axis=0), forests[:, 3].max()),
            "LightGBM": measure(LGBMClassifier(verbose=-1, **JOBS), X, y),
        }
        for model, peer in (
            (ForestClassifier(100, **JOBS), "the better forest"),
            (ROSEFWClassifier(100, **JOBS), "the better forest"),
            (PTHSClassifier(**JOBS), "LightGBM"),
        ):
            ours, theirs = measure(model, X, y), peers[peer]
            ratios = np.divide(theirs[:3], ours[:3])
            name = type(model).__name__.removesuffix("Classifier")
            common.print_row(
                title, name, peer, ours[0], *ratios, f"{ours[3]:.3f}", f"{theirs[3]:.3f}"
            )
        X, y = X[:n_rows], y[:n_rows]
        for selector in (MSRDSelector(4, **JOBS), DEFWSelector(4, **JOBS)):
            seconds, _ = common.timed(lambda: selector.fit(X, y), at_least=0.3)  # noqa: B023
            name, ratio = (
                type(selector).__name__.removesuffix("Selector"),
                peers["the better forest"][0] / seconds,
            )
            common.print_row(title, name, "forest's importances", seconds, ratio, *[""] * 4)


# What a user would write instead of each command.
READ = "import pandas as pd; X = pd.read_csv('{data}'); y = X.pop('label'); "
FOREST = "from sklearn.ensemble import RandomForestClassifier as F; f = F(n_jobs=2); "
LOAD = "import pickle; f = pickle.load(open('{pickle}', 'rb')); "
SCRIPTS = {
    "--help": ("typer imported", "import typer"),
    "describe {data}": ("pandas", READ + "print(X.describe())"),
    "train {data} -o {model} --method forest --trees 100": (
        "pandas, scikit-learn forest",
        READ + FOREST + "import pickle; pickle.dump(f.fit(X, y), open('{pickle}', 'wb'))",
    ),
    "predict {model} {one} -o {out}": ("the pickled forest loaded, no more", LOAD),
    "predict {model} {data} -o {out}": (
        "pandas, pickled forest",
        READ + LOAD + "pd.DataFrame(f.predict_proba(X)).to_csv('{out}')",
    ),
    "evaluate {model} {data}": (
        "pandas, pickled forest",
        READ
        + LOAD
        + "from sklearn.metrics import roc_auc_score as a; a(y, f.predict_proba(X)[:, 1])",
    ),
    "cv {data} --method forest --trees 100 --folds 3": (
        "cross_val_score",
        READ
        + FOREST
        + "from sklearn.model_selection import cross_val_score as c; c(f, X, y, cv=3)",
    ),
    "rank {data} --features 5 -o {out}": (
        "mutual_info_classif",
        READ + "from sklearn.feature_selection import mutual_info_classif as m; m(X, y, n_jobs=2)",
    ),
    "resample {data} -o {out}": (
        "RandomOverSampler",
        READ + "from imblearn.over_sampling import RandomOverSampler as R; "
        "X, y = R().fit_resample(X, y); X.assign(label=y).sample(frac=1).to_csv('{out}')",
    ),
}


def commands(arguments):
    common.print_header("Table", "Command", "Peer script", "Seconds", "Peer's", "Ratio")
    with tempfile.TemporaryDirectory() as folder:
        names = {
            "data": "t.csv",
            "one": "one.csv",
            "out": "o.csv",
            "model": "m.rw",
            "pickle": "f.pkl",
        }
        paths = {key: Path(folder) / name for key, name in names.items()}
        for shape in ((1000, 20), (50_000, 30)):
            X, y = numeric(*shape)
            frame = pd.DataFrame(X).add_prefix("f").assign(label=y)
            frame.to_csv(paths["data"], index=False)
            frame[:1].to_csv(paths["one"], index=False)
            for line, (peer, script) in SCRIPTS.items():
                words = line.format(**paths).split()
                own = common.rarewood(*words, *["--quiet"] * (len(words) > 1))
                theirs = [sys.executable, "-c", script.format(**paths)]
                repeats = 3 if shape[0] < 2000 else 1
                ours, others = (
                    min(common.run(c)[0] for _ in range(repeats)) for c in (own, theirs)
                )
                name = words[0] + " (one row)" * ("{one}" in line)
                common.print_row(
                    f"{shape[0]:,} x {shape[1]}", name, peer, ours, others, others / ours
                )


if __name__ == "__main__":
    parts = {"estimators": estimators, "commands": commands}
    parser = common.parser(__doc__)
    parser.add_argument("--parts", nargs="+", choices=list(parts), default=list(parts))
    parser.add_argument("--tables", nargs="+", choices=list(TABLES), default=list(TABLES))
    arguments = parser.parse_args()
    for part in arguments.parts:
        parts[part](arguments)
