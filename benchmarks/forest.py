"""The forest against oneDAL, scikit-learn and imbalanced-learn: time, AUC and memory.

    python benchmarks/forest.py --contacts DIR [--tables small shared 200k 1M]

Both sides grow the same number of full-depth trees with the same features a node, on two threads.
A time is the whole of `fit`: for Rarewood that includes binning, out-of-bag scoring, calibration
and validation, and for a peer its resampling.
"""

import time

import common
import numpy as np
from imblearn.ensemble import BalancedRandomForestClassifier
from imblearn.over_sampling import RandomOverSampler
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import roc_auc_score
from sklearnex.ensemble import RandomForestClassifier as OneDalForest

from rarewood import ForestClassifier

SHARED = ("kdd04_protein_homology_third", "mammography", "skin")

# For each job: our sampling, the peer's name, its forest, and whether its rows are copied first.
JOBS = {
    "none": ("none", "oneDAL", OneDalForest, False),
    "over": ("over", "RandomOverSampler + oneDAL", OneDalForest, True),
    "over-sklearn": ("over", "RandomOverSampler + scikit-learn", RandomForestClassifier, True),
    "under": ("under", "BalancedRandomForest", BalancedRandomForestClassifier, False),
}


def tables(names, arguments):
    """Name, training rows, test rows, features a node, and trees for each job."""
    for name in names:
        if name in ("200k", "1M"):
            X, y, _ = common.load_contacts(arguments.contacts)
            X_test, y_test, _ = common.load_contacts(arguments.contacts, "test")
            n, width = (200_000, X.shape[1]) if name == "200k" else (1_000_000, 90)
            # Ninety columns spread evenly over the table's kinds of feature.
            columns = np.linspace(0, X.shape[1] - 1, width).astype(int)
            train = np.ascontiguousarray(X[:n].take(columns, axis=1)), y[:n]
            test = np.ascontiguousarray(X_test.take(columns, axis=1)), y_test
            yield f"{n:,} x {width}", train, test, 25 if width > 90 else 9
            continue
        for stem in SHARED if name == "shared" else ("yeast4", "cardio", "musk"):
            X, y = common.load_table(arguments.data / "imbalanced" / f"{stem}.parquet")
            order = np.random.default_rng(0).permutation(len(y))
            train, test = (
                order[: 1000 if name == "small" else len(y) * 4 // 5],
                order[-len(y) // 5 :],
            )
            title = f"{stem.split('_')[0]} ({len(train):,} x {X.shape[1]})"
            yield title, (X[train], y[train]), (X[test], y[test]), int(X.shape[1] ** 0.5)


def measure(make, train, test, copy_rows=False):
    """Seconds to fit and to predict, and the AUC's mean over as many seeds as were timed."""
    forests = []

    def fit():
        rows = (
            RandomOverSampler(random_state=len(forests)).fit_resample(*train)
            if copy_rows
            else train
        )
        forests.append(make(len(forests)).fit(*rows))

    fitting, _ = common.timed(fit, at_least=1.0, most=9)
    predicting, _ = common.timed(lambda: forests[0].predict_proba(test[0]), at_least=0.3)
    scores = [roc_auc_score(test[1], forest.predict_proba(test[0])[:, 1]) for forest in forests]
    time.sleep(0.05)  # lets a peer's idle threads stop spinning
    return fitting, predicting, float(np.mean(scores))


def compare(job, train, test, n_trees, max_features):
    sampling, _, peer, copy_rows = JOBS[job]
    shape = {"n_estimators": n_trees, "max_features": max_features, "n_jobs": common.THREADS}

    def ours(seed):
        return ForestClassifier(**shape, sampling=sampling, n_partitions=1, random_state=seed)

    def theirs(seed):
        return peer(**shape, random_state=seed)

    few = np.argsort(-train[1], kind="stable")[np.r_[:10, -190:0]]
    for make in (ours, theirs):  # warm
        make(0).set_params(n_estimators=20).fit(train[0][few], train[1][few]).predict(test[0][:9])
    return measure(ours, train, test), measure(theirs, train, test, copy_rows)


def speed(arguments):
    common.print_header(
        "Table", "Peer", "Trees", "Fit, s", "Peer's, s", "Ratio",
        "Predict, s", "Peer's, s", "Ratio", "AUC", "Peer's",
    )  # fmt: skip
    for name in arguments.tables:
        ratios = {job: [] for job in arguments.jobs}
        for title, train, test, max_features in tables([name], arguments):
            for job in arguments.jobs:
                ours, theirs = compare(job, train, test, arguments.trees, max_features)
                ratios[job].append(np.divide(theirs[:2], ours[:2]))
                common.print_row(
                    title, JOBS[job][1], arguments.trees, ours[0], theirs[0], ratios[job][-1][0],
                    ours[1], theirs[1], ratios[job][-1][1], f"{ours[2]:.4f}", f"{theirs[2]:.4f}",
                )  # fmt: skip
        for job in arguments.jobs if name == "shared" else ():
            fit, predict = map(common.geometric_mean, np.transpose(ratios[job]))
            common.print_row(
                "Geometric mean", JOBS[job][1], *[""] * 3, fit, "", "", predict, "", ""
            )


def memory(arguments):
    common.print_header("Table", "Sampling", "Extra MB", "Model MB", "Bound, MB", "Share of bound")
    for title, (X, y), _, max_features in tables(arguments.tables, arguments):
        for sampling in ("none", "over", "under"):
            forest = ForestClassifier(
                arguments.trees, max_features=max_features, sampling=sampling, n_partitions=1,
                n_jobs=common.THREADS, random_state=0,
            )  # fmt: skip
            forest.fit(X[:5000], y[:5000])
            extra, _ = common.extra_memory(lambda: forest.fit(X, y))  # noqa: B023
            trees = forest.model_.heads[0].scorer
            model = trees.splits.nbytes + trees.rules.nbytes + trees.leaves.nbytes
            bound = 0.6 * X.nbytes + 64 * len(y)
            sizes = (round(size / 1e6) for size in (extra - model, model, bound))
            common.print_row(title, sampling, *sizes, (extra - model) / bound)


if __name__ == "__main__":
    parser = common.parser(__doc__)
    parser.add_argument("--tables", nargs="+", default=["small", "shared", "200k", "1M"])
    parser.add_argument("--jobs", nargs="+", default=list(JOBS), choices=list(JOBS))
    parser.add_argument("--trees", type=int, default=100)
    parser.add_argument("--memory", action="store_true", help="measure memory instead of time")
    arguments = parser.parse_args()
    (memory if arguments.memory else speed)(arguments)
