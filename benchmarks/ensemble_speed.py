"""The selective ensemble's time: on small tables, on the contact table, and under a time limit.

python benchmarks/ensemble_speed.py small|contacts|limit [--contacts FOLDER]
"""

import numpy as np
import pandas as pd
from common import THREADS, load_contacts, load_table, parser, print_header, print_row, timed
from ensemble_folds import figures
from lightgbm import LGBMClassifier
from sklearn.ensemble import RandomForestClassifier

from rarewood import PTHSClassifier

SMALL = ("imbalanced/yeast4", "imbalanced/cardio", "imbalanced/internet_ads", "multiclass/yeast")


def once(function):
    return timed(function, most=1)


def small(options):
    """One thread each, as scikit-learn's default forest has."""
    print_header("1,500 rows of", "features", "forest, s", "PTHS, s", "forest fits")
    for name in (*SMALL, "wide/madelon"):
        X, y = load_table(options.data / f"{name}.parquet")
        rows = np.random.default_rng(0).permutation(len(y))[:1500]
        X, y = X[rows], y[rows]
        theirs, _ = timed(lambda X=X, y=y: RandomForestClassifier().fit(X, y), at_least=0.3)
        ours, _ = once(lambda X=X, y=y: PTHSClassifier(n_jobs=1, random_state=0).fit(X, y))
        print_row(name, X.shape[1], theirs, ours, ours / theirs)


def on_test_chains(model, options):
    X, y, _ = load_contacts(options.contacts, "test")
    probabilities = model.predict_proba(X)
    predicted = probabilities[:, 1] > getattr(model, "threshold_", 0.5)
    found = figures(y, predicted.astype(int), probabilities)
    return f"{found['tpr_tnr']:.4f}", f"{found['auc']:.3f}"


def contacts(options):
    X, y, chains = load_contacts(options.contacts)
    X = np.array(X)
    print_header("model", "fit, s", "TPR x TNR", "AUC")
    for seed in range(3):
        ours = PTHSClassifier(n_jobs=THREADS, random_state=seed)
        seconds, _ = once(lambda ours=ours: ours.fit(X, y, groups=chains))
        print_row(f"PTHS, seed {seed}", seconds, *on_test_chains(ours, options))
        print("validation:", ours.validation_["tpr_tnr"], ours.validation_["intervals"]["tpr_tnr"])
        print({row["member"]: row["weight"] for row in ours.leaderboard_ if row["kept"]})
    if options.alone:
        return
    theirs = LGBMClassifier(class_weight="balanced", n_jobs=THREADS, verbose=-1, random_state=0)
    print_row("LightGBM", once(lambda: theirs.fit(X, y))[0], *on_test_chains(theirs, options))


def limit(options):
    """Jobs that would take much longer than the limit."""
    X, y, chains = load_contacts(options.contacts)
    print_header("job", "limit, s", "fit, s", "members that ran", "TPR x TNR", "AUC")
    model = PTHSClassifier(members="all", time_limit=options.limit)
    model.set_params(n_jobs=THREADS, random_state=0)
    seconds, _ = once(lambda: model.fit(X, y, groups=chains))
    ran = sum(row["score"] is not None for row in model.leaderboard_)
    print_row("contacts, all 22", options.limit, seconds, ran, *on_test_chains(model, options))

    frame = pd.read_parquet(options.data / "multilabel/yeast.parquet")
    labels = frame.filter(like="label_")
    model = PTHSClassifier("f1", time_limit=options.limit, n_jobs=THREADS, random_state=0)
    seconds, _ = once(lambda: model.fit(frame.drop(columns=labels.columns), labels))
    ran = np.mean([sum(row["score"] is not None for row in rows) for rows in model.leaderboard_])
    print_row("yeast, 14 labels", options.limit, seconds, ran, "", "")


if __name__ == "__main__":
    studies = {each.__name__: each for each in (small, contacts, limit)}
    arguments = parser(__doc__)
    arguments.add_argument("studies", nargs="+", choices=studies)
    arguments.add_argument("--alone", action="store_true", help="leave LightGBM out")
    arguments.add_argument("--limit", type=float, default=30)
    options = arguments.parse_args()
    rows = np.random.default_rng(0).normal(size=(120, 70))
    PTHSClassifier(members="all", validation="holdout").fit(rows, rows[:, 0] > 0)  # warm
    for study in options.studies:
        studies[study](options)
