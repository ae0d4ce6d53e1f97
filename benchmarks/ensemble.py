"""The selective ensemble's quality on the shared tables, beside its peers, on the same folds.

    python benchmarks/ensemble.py imbalanced|flaml|multilabel|paper [--seeds 3] [--folds 5]

Figures are kept in `--results`, so a study that was stopped goes on where it was.
"""

import itertools
import logging
import time
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
from common import parser, print_header, print_row
from ensemble_folds import Results, encoder, family, fit_and_score, folds, peer, tables, tpr_tnr
from scipy import stats
from sklearn.ensemble import RandomForestClassifier
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.utils.class_weight import compute_sample_weight

from rarewood import PTHSClassifier
from rarewood.jobs.keeping import fingerprint
from rarewood.jobs.runner import Runner

PEERS = ("balanced_forest", "logistic", "lightgbm")


class Remembering(Runner):
    """Lets several ways of selecting share one fold's trained members."""

    def __init__(self, results):
        super().__init__(1)
        self.results = results

    def map(self, title, function, arguments, *sizes, **options):
        if "members" not in title:
            return super().map(title, function, arguments, *sizes, **options)
        keys = [fingerprint(each) for each in arguments]
        for key, each in zip(keys, arguments, strict=True):
            if key not in self.results:
                self.results[key] = function(*each)
        return [self.results[key] for key in keys]


def ours(model, fold, trained=None):
    model.set_params(random_state=fold.seed, n_jobs=1)
    if trained is not None:
        model._runner = lambda table: Remembering(trained)
    found = fit_and_score(model, fold, groups=fold.groups)
    if fold.y.ndim > 1:
        return found
    rows = model.leaderboard_
    return found | {
        "validated": model.validation_.get("tpr_tnr"),
        "validated_auc": model.validation_.get("auc"),
        "kept": sum(row["kept"] for row in rows),
        "ran": sum(not row["reason"].startswith("not run") for row in rows),
    }


class Study:
    def __init__(self, options):
        self.options, self.results, self.rows = options, Results(options.results), []

    def folds(self, names):
        for seed, name in itertools.product(range(self.options.seeds), names):
            yield from itertools.islice(folds(self.options.data, name, seed), self.options.folds)

    def tables(self, *folders):
        names = [name for folder in folders for name in tables(self.options.data, folder)]
        return [name for name in names if Path(name).name not in self.options.skip]

    def add(self, method, fold, measure):
        self.rows.append(self.results.get(method, fold, measure))
        return self.rows[-1]

    def default(self, fold, trained=None):
        return self.add("pths", fold, lambda fold: ours(PTHSClassifier(), fold, trained))

    def means(self, figure):
        """Tables by methods."""
        return pd.DataFrame(self.rows).groupby(["table", "method"])[figure].mean().unstack()


def show(title, frame, first):
    """The tables, their mean by family, and each method's paired difference from the `first`."""
    print_header(title, *frame)
    frame = frame.groupby(family).mean()
    for name, row in [*frame.iterrows(), ("mean", frame.mean())]:
        print_row(name, *(f"{value:.3f}" for value in row))
    gaps = frame.rsub(frame[first], axis=0).drop(columns=first)
    reach = stats.t.ppf(0.975, len(frame) - 1) * gaps.sem()
    for method in gaps:
        print(f"{first} - {method}: {gaps[method].mean():+.4f} +- {reach[method]:.4f}")


def imbalanced(study):
    for fold in study.folds(study.tables("imbalanced")):
        for name in PEERS:
            study.add(name, fold, lambda fold, n=name: fit_and_score(peer(n, fold.seed), fold))
        trained = {}
        study.default(fold, trained)
        for way in ("best", "all"):
            model = PTHSClassifier(selection=way)
            study.add(f"{way}_member", fold, lambda fold, m=model, t=trained: ours(m, fold, t))
    for figure in ("tpr_tnr", "auc"):
        means = study.means(figure)[["pths", *PEERS, "best_member", "all_member"]]
        means.insert(1, "best_peer", means[list(PEERS)].max(axis=1))
        show(figure, means, "pths")
    own = ("tpr_tnr", "validated", "auc", "validated_auc", "kept", "ran", "seconds")
    for name in own:
        print(f"{name}: {study.means(name)['pths'].groupby(family).mean().mean():.4f}")
    ours_only = [row for row in study.rows if row["method"] == "pths"]
    print("most members kept:", max(row["kept"] for row in ours_only))


def flaml_metric(X, y, estimator, *_, **__):
    return 1 - tpr_tnr(np.asarray(y), np.asarray(estimator.predict(X))), {}


def fit_flaml(fold, seconds):
    """FLAML tunes no threshold, so it gets balanced weights, which put its arg max near the best
    one. Its clock is set to processor time, like ours, so that a busy machine costs it nothing."""
    from flaml import AutoML

    logging.getLogger("flaml").setLevel(logging.ERROR)
    coded = encoder().set_params(sparse_threshold=0).fit(fold.X)
    fold = replace(fold, X=coded.transform(fold.X), X_test=coded.transform(fold.X_test))
    # With weights it fails on classes of a row or two; without, it copies those rows.
    for weights in ({"sample_weight": compute_sample_weight("balanced", fold.y)}, {}):
        automl = AutoML(task="classification", metric=flaml_metric, time_budget=seconds, n_jobs=1)
        try:
            with patch("time.time", time.process_time):
                return fit_and_score(automl, fold, seed=fold.seed, verbose=0, **weights)
        except ValueError as error:
            failure = repr(error)[:200]
    return {"failure": failure}


def flaml(study):
    for fold in study.folds(study.tables("imbalanced", "multiclass", "wide")):
        seconds = 2 * study.default(fold)["seconds"]
        study.add("flaml", fold, lambda fold, seconds=seconds: fit_flaml(fold, seconds))
    means = study.means("tpr_tnr")[["pths", "flaml"]]
    print(
        "FLAML failed on:", {row["table"]: row["failure"] for row in study.rows if "failure" in row}
    )
    means = means.dropna()
    for _, part in means.groupby(lambda name: name.partition("/")[0]):
        show("tpr_tnr", part, "pths")
    print("processor seconds:", study.means("seconds").sum().round(1).to_dict())


def multilabel(study):
    def forest(fold):
        model = OneVsRestClassifier(RandomForestClassifier(random_state=fold.seed))
        return fit_and_score(make_pipeline(encoder(), model), fold)

    for fold in study.folds(study.tables("multilabel")):
        study.add("pths_f1", fold, lambda fold: ours(PTHSClassifier("f1"), fold))
        study.add("forest", fold, forest)
    show("micro_f1", study.means("micro_f1"), "pths_f1")


def paper(study):
    """MSRD keeps a tenth of the features, but at least 20."""
    names = ["wide/colon", "wide/prostate_ge", "wide/ecbdl14_sample100"]
    for fold in study.folds([*names, "imbalanced/arrhythmia_6"]):
        kept = max(20, fold.X.shape[1] // 10)
        study.default(fold)
        for method, model in {
            "pths_msrd": PTHSClassifier(n_features=kept),
            "pths_literal": PTHSClassifier(n_features=kept, msrd="literal"),
            "paper": PTHSClassifier.paper(),
            "paper_literal": PTHSClassifier.paper(n_features=kept),
        }.items():
            study.add(method, fold, lambda fold, model=model: ours(model, fold))
    for figure in ("tpr_tnr", "accuracy"):
        show(figure, study.means(figure), "pths")
    study.rows = []
    for fold in study.folds(
        f"imbalanced/{name}" for name in ("yeast4", "ecoli3", "cardio", "sick")
    ):
        study.default(fold)
        study.add("paper", fold, lambda fold: ours(PTHSClassifier.paper(), fold))
    for figure in ("tpr_tnr", "accuracy"):
        show(figure, study.means(figure), "pths")


def warm_up():
    """Load the kernels and libraries, so that no fit's time includes them."""
    X = np.random.default_rng(0).normal(size=(120, 70))
    PTHSClassifier(members=["auto", "rosefw"], n_jobs=1).fit(X, X[:, 0] > 0).predict(X)


if __name__ == "__main__":
    studies = {each.__name__: each for each in (imbalanced, flaml, multilabel, paper)}
    arguments = parser(__doc__)
    arguments.add_argument("study", choices=studies)
    arguments.add_argument("--seeds", type=int, default=3)
    arguments.add_argument("--folds", type=int, default=5, help="how many of the five to run")
    arguments.add_argument("--skip", nargs="*", default=["skin"], help="tables to leave out")
    arguments.add_argument("--results", type=Path, default=Path("ensemble-results.jsonl"))
    options = arguments.parse_args()
    warm_up()
    studies[options.study](Study(options))
