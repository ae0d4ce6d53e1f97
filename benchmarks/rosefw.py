"""The default ROSEFWClassifier on the contact table, and beside BalancedRandomForest on small ones.

python benchmarks/rosefw.py {contacts,imbalanced} [--contacts DIR] [--seeds 0 1 2]
"""

import time

import common
import numpy as np
from imblearn.ensemble import BalancedRandomForestClassifier
from selection import paired_interval
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import RepeatedStratifiedKFold, StratifiedGroupKFold

from rarewood import ROSEFWClassifier


def figures(model, X, y):
    """TPR x TNR at the model's own threshold, and AUC."""
    scores = model.predict_proba(X)[:, 1]
    called = scores > getattr(model, "threshold_", 0.5)
    return called[y == 1].mean() * (1 - called[y == 0].mean()), roc_auc_score(y, scores)


def contacts(arguments):
    X, y, chain = common.load_contacts(arguments.contacts)
    X_test, y_test, _ = common.load_contacts(arguments.contacts, "test")
    common.print_header(
        "Seed", "Features", "Test TPR x TNR", "`validation_` (95% interval)", "Test AUC", "Fit (s)"
    )
    for seed in arguments.seeds:
        start = time.perf_counter()
        model = ROSEFWClassifier(n_jobs=common.THREADS, random_state=seed).fit(X, y, groups=chain)
        seconds = time.perf_counter() - start
        product, auc = figures(model, X_test, y_test)
        low, high = model.validation_["intervals"]["tpr_tnr"]
        promised = f"{model.validation_['tpr_tnr']:.3f} ({low:.3f} to {high:.3f})"
        common.print_row(seed, model.support_.sum(), product, promised, auc, seconds)


def imbalanced(arguments):
    """Five folds, by query where a table has them, and three times over on the smaller tables."""
    common.print_header(
        "Table", "ROSEFW-RF", "BalancedRandomForest", "Difference", "AUC", "Peer's AUC"
    )
    means = []
    for path in sorted((arguments.data / "imbalanced").glob(f"{arguments.tables}.parquet")):
        X, y = common.load_table(path)
        listed = path.with_suffix(".groups.txt.gz")
        groups = np.loadtxt(listed) if listed.exists() else None
        if groups is None:
            repeats = 3 if X.size < 200_000 else 1
            folds = RepeatedStratifiedKFold(n_repeats=repeats, random_state=0).split(X, y)
        else:
            folds = StratifiedGroupKFold(shuffle=True, random_state=0).split(X, y, groups)
        found = []
        for seed, (train, test) in enumerate(folds):
            ours = ROSEFWClassifier(n_jobs=1, random_state=seed)
            ours.fit(X[train], y[train], groups=None if groups is None else groups[train])
            peer = BalancedRandomForestClassifier(random_state=seed).fit(X[train], y[train])
            found.append([figures(model, X[test], y[test]) for model in (ours, peer)])
        products = np.array(found)[:, :, 0]
        means.append(np.mean(found, axis=0).T.ravel())
        shown = [f"{mean:.3f}" for mean in means[-1]]
        gap = paired_interval(products[:, 0] - products[:, 1])
        common.print_row(path.stem, *shown[:2], gap, *shown[2:])
    mean = np.mean(means, axis=0)
    shown = [f"{each:.3f}" for each in mean]
    common.print_row("Mean", *shown[:2], f"{mean[0] - mean[1]:+.3f}", *shown[2:])


if __name__ == "__main__":
    studies = {each.__name__: each for each in (contacts, imbalanced)}
    parser = common.parser(__doc__)
    parser.add_argument("study", choices=studies)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--tables", default="*", help="a pattern for the imbalanced tables")
    arguments = parser.parse_args()
    studies[arguments.study](arguments)
