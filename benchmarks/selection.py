"""DEFW and MSRD: what they find, how long they take, and in how much memory.

python benchmarks/selection.py {contacts,madelon,tables,accuracy,mrmr,wide} [--contacts DIR]
"""

import sys
import time

import common
import numpy as np
import pandas as pd
from scipy.stats import t as student
from sklearn.feature_selection import f_classif
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import RepeatedStratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

from rarewood import DEFWSelector, ForestClassifier, MSRDSelector

WIDE = ("colon", "leukemia", "prostate_ge", "lymphoma")
TABLES = (
    *(f"imbalanced/{name}" for name in ("sick", "cardio", "arrhythmia_6", "internet_ads")),
    "imbalanced/kdd04_protein_homology_third",
    *(f"wide/{name}" for name in ("colon", "prostate_ge", "madelon")),
)
DILUTED = tuple(f"imbalanced/{name}" for name in ("mammography", "wilt", "yeast4", "annthyroid"))

WIDE_RUN = """
import time, numpy as np, rarewood
X, y = np.random.default_rng(0).standard_normal((200, 100_000), np.float32), np.arange(200) % 2
X[:, ::5000] += y[:, None]
selector = rarewood.{}(20, n_jobs=2, random_state=0)
selector.fit(X[:, :50], y)
start = time.perf_counter()
selector.fit(X, y)
print(time.perf_counter() - start, selector.support_[::5000].sum())
"""


def paired_interval(differences):
    """The mean and 95% margin of differences over five-fold splits. Folds share training rows, so
    the variance is widened by the ratio of test to training rows."""
    n = len(differences)
    error = np.sqrt((1 / n + 1 / 4) * np.var(differences, ddof=1))
    return f"{np.mean(differences):+.3f} ± {student.ppf(0.975, n - 1) * error:.3f}"


def contacts(arguments):
    from imblearn.ensemble import BalancedRandomForestClassifier

    X, y, chain = common.load_contacts(arguments.contacts)
    X = np.array(X)
    shared = {"n_jobs": common.THREADS, "random_state": 0}
    DEFWSelector(90, n_slices=2).fit(X[:5000], y[:5000], chain[:5000])
    seconds, _ = common.timed(lambda: DEFWSelector(90, **shared).fit(X, y, chain))
    peer = BalancedRandomForestClassifier(200, **shared)
    peer_seconds, _ = common.timed(lambda: peer.fit(X[:200_000], y[:200_000]))
    common.print_header("DEFW, all rows (s)", "BalancedRandomForest, 200,000 rows (s)", "Ratio")
    common.print_row(seconds, peer_seconds, peer_seconds / seconds)

    X_test, y_test, _ = common.load_contacts(arguments.contacts, "test")
    found = {"All 631": [], "DEFW's 90": [], "MSRD's 90": []}
    for seed in range(3):
        shared["random_state"] = seed
        subsets = (
            slice(None),
            DEFWSelector(90, **shared).fit(X, y, chain).support_,
            MSRDSelector(90, **shared).fit(X, y).support_,
        )
        for scores, columns in zip(found.values(), subsets, strict=True):
            forest = ForestClassifier(**shared).fit(X[:, columns], y, groups=chain)
            p = forest.predict_proba(X_test[:, columns])[:, 1]
            called = p > forest.threshold_
            product = called[y_test == 1].mean() * (1 - called[y_test == 0].mean())
            scores.append((product, roc_auc_score(y_test, p)))
    common.print_header("Features", "TPR x TNR by seed", "Mean", "Mean AUC")
    for name, scores in found.items():
        each = ", ".join(f"{product:.4f}" for product, _ in scores)
        common.print_row(name, each, *(f"{mean:.4f}" for mean in np.mean(scores, axis=0)))


def madelon(arguments):
    X, y = common.load_table(arguments.data / "wide" / "madelon.parquet")
    # The relevant features are exactly those that correlate strongly with another.
    relevant = (abs(np.corrcoef(X.T)) > 0.5).sum(axis=0) > 1
    common.print_header("Selector", f"Of the {relevant.sum()} relevant features, by seed")
    for name, selector, n_seeds in (
        ("DEFW", DEFWSelector(20), 5),
        ("DEFW, literal", DEFWSelector(20, fitness="literal"), 1),
        ("MSRD", MSRDSelector(20), 1),
    ):
        fits = (selector.set_params(random_state=s, n_jobs=1).fit(X, y) for s in range(n_seeds))
        common.print_row(name, ", ".join(str(each.support_[relevant].sum()) for each in fits))


def tables(arguments):
    """A forest's held-out AUC on each ranking's first few features, where the order matters."""
    shared = {"n_jobs": 1, "random_state": 0}
    rankers = {
        "DEFW": DEFWSelector(1, **shared),
        "DEFW, no evolution": DEFWSelector(1, n_generations=0, **shared),
        "MSRD": MSRDSelector(1, **shared),
        "MSRD, equal weights": MSRDSelector(1, distance_weight=1, **shared),
        "MSRD, literal": MSRDSelector(1, literal=True, **shared),
        "Forest importances": ForestClassifier(**shared),
    }
    common.print_header("Table", *rankers)
    means, rng = [], np.random.default_rng(0)
    for name in TABLES + DILUTED:
        X, y = common.load_table(arguments.data / f"{name}.parquet")
        if name in DILUTED:
            X = np.hstack([X, *(rng.permutation(X) for _ in range(8))])
        aucs = {title: [] for title in rankers}
        for train, test in RepeatedStratifiedKFold(n_splits=3, n_repeats=2, random_state=0).split(
            X, y
        ):
            for title, ranker in rankers.items():
                ranker.fit(X[train], y[train])
                weights = (
                    ranker.weights_ if hasattr(ranker, "weights_") else ranker.feature_importances_
                )
                for size in (4, 10) if X.shape[1] < 100 else (10, 30):
                    kept = X[:, np.argsort(-weights, kind="stable")[:size]]
                    forest = ForestClassifier(50, **shared).fit(kept[train], y[train])
                    aucs[title].append(
                        roc_auc_score(y[test], forest.predict_proba(kept[test])[:, 1])
                    )
        means.append([np.mean(each) for each in aucs.values()])
        common.print_row(name.split("/")[1], *(f"{mean:.3f}" for mean in means[-1]))
    common.print_row("Mean", *(f"{mean:.3f}" for mean in np.mean(means, axis=0)))


def quick_mrmr(X, y, size):
    """mrmr-selection's default rule in NumPy, quick enough to run in every fold."""
    with np.errstate(invalid="ignore", divide="ignore"):
        relevance = np.nan_to_num(f_classif(X.astype(float), y)[0])
        unit = np.nan_to_num((X - X.mean(axis=0, dtype=float)) / X.std(axis=0, dtype=float))
    chosen, redundancy = [], np.zeros(X.shape[1])
    for _ in range(size):
        scores = relevance * len(chosen) / redundancy if chosen else relevance.copy()
        scores[chosen] = -np.inf
        chosen.append(int(scores.argmax()))
        redundancy += np.maximum(abs(unit[:, chosen[-1]] @ unit) / len(X), 0.001)
    return chosen


def accuracy(arguments):
    """100 features chosen inside each fold; the mean accuracy of a linear model and a forest."""
    models = (
        make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000)),
        ForestClassifier(metric="accuracy", n_jobs=1, random_state=0),
    )
    choosers = {
        "mRMR": lambda X, y: quick_mrmr(X, y, 100),
        "MSRD": lambda X, y: MSRDSelector(100, n_jobs=1).fit(X, y).support_,
        "MSRD, literal": lambda X, y: MSRDSelector(100, literal=True, n_jobs=1).fit(X, y).support_,
    }
    common.print_header("Table", *choosers, "MSRD less mRMR")
    means = []
    for name in WIDE:
        X, y = common.load_table(arguments.data / "wide" / f"{name}.parquet")
        found = []
        for train, test in RepeatedStratifiedKFold(n_repeats=4, random_state=0).split(X, y):
            subsets = [X[:, choose(X[train], y[train])] for choose in choosers.values()]
            found.append([
                np.mean([m.fit(own[train], y[train]).score(own[test], y[test]) for m in models])
                for own in subsets
            ])  # fmt: skip
        means.append(np.mean(found, axis=0))
        gap = paired_interval(np.diff(found)[:, 0])
        common.print_row(name, *(f"{mean:.3f}" for mean in means[-1]), gap)
    mean = np.mean(means, axis=0)
    common.print_row("Mean", *(f"{each:.3f}" for each in mean), f"{mean[1] - mean[0]:+.3f}")


def mrmr(arguments):
    """Processor seconds on one thread. The peer takes minutes."""
    from mrmr import mrmr_classif

    X, y = common.load_table(arguments.data / "wide" / "prostate_ge.parquet")
    X = X[:, : arguments.columns]
    MSRDSelector(100, n_jobs=1).fit(X, y)
    clock = [time.process_time()]
    MSRDSelector(100, n_jobs=1).fit(X, y)
    clock.append(time.process_time())
    chosen = mrmr_classif(pd.DataFrame(X), pd.Series(y), 100, n_jobs=1, show_progress=False)
    ours, theirs = np.diff([*clock, time.process_time()]).tolist()
    agreed = len(set(chosen) & set(quick_mrmr(X, y, 100)))
    common.print_header("MSRD (s)", "mrmr-selection (s)", "Ratio", "Its picks that NumPy's share")
    common.print_row(ours, theirs, round(theirs / ours), agreed)


def wide(arguments):
    common.print_header("200 x 100,000", "Seconds", "Process peak (MB)", "Of 20 planted features")
    for name in ("MSRDSelector", "DEFWSelector"):
        _, peak, output = common.run([sys.executable, "-c", WIDE_RUN.format(name)])
        seconds, found = output.split()
        common.print_row(name, float(seconds), round(peak / 1e6), found)


if __name__ == "__main__":
    studies = {each.__name__: each for each in (contacts, madelon, tables, accuracy, mrmr, wide)}
    parser = common.parser(__doc__)
    parser.add_argument("studies", nargs="+", choices=studies)
    parser.add_argument("--columns", type=int, help="for mrmr: use only so many")
    arguments = parser.parse_args()
    with threadpool_limits(1, "blas"):
        for study in arguments.studies:
            studies[study](arguments)
