"""The ROSEFW-RF paper's experiments, on a sample of the training pairs, beside its figures.

The sample is ingested once. Every result is kept under --work, so a run can be continued.
"""

import functools
import re
import sys
import time
from dataclasses import replace

import numpy as np
from common import print_header, print_row
from contacts_common import kept, load_chains, parser, save_figures, stratified_rows
from sklearn.metrics import roc_auc_score, roc_curve

from rarewood.bio.proteins.pairs import pair_table, slabs_of
from rarewood.forest.growing import ForestSettings, grow_forest
from rarewood.jobs.runner import Runner
from rarewood.selection.defw import DEFWSettings, defw_weights
from rarewood.selection.subset import best_features
from rarewood.store.ingest import ingest

N_TREES, N_CHOSEN = 192, 90
TEST_CONTACTS, TEST_OTHERS = 0.35, 0.007  # the shares of the test pairs that are scored

# Triguero et al. (2015): TPR and TNR by (ROS %, partitions, features, features a node).
PUBLISHED = {
    "Table 1: partitions": {
        (100, 64, 631, 11): (0.564097, 0.839304),
        (100, 192, 631, 11): (0.580217, 0.821987),
        (100, 256, 631, 11): (0.579620, 0.820509),
    },
    "Table 2: oversampling ratio": {
        (105, 64, 631, 11): (0.585336, 0.824809),
        (105, 192, 631, 11): (0.603388, 0.803819),
        (115, 64, 631, 11): (0.626581, 0.796581),
        (115, 192, 631, 11): (0.650081, 0.768483),
        (130, 64, 631, 11): (0.670189, 0.758622),
        (130, 192, 631, 11): (0.704772, 0.716172),
    },
    "Table 3: DEFW's 90 features": {
        (100, 64, 90, 8): (0.593334, 0.837520),
        (100, 192, 90, 8): (0.610626, 0.818666),
        (115, 64, 90, 8): (0.641734, 0.804351),
        (115, 192, 90, 8): (0.661616, 0.778206),
        (130, 64, 90, 8): (0.674754, 0.777440),
        (130, 192, 90, 8): (0.698542, 0.746241),
    },
    "Table 4: features a node": {
        (115, 64, 90, 15): (0.640253, 0.807126),
        (115, 64, 90, 25): (0.639390, 0.808483),
        (130, 64, 90, 15): (0.671731, 0.781033),
        (130, 64, 90, 25): (0.669531, 0.784856),
    },
    "Table 5: very large ratios": {
        (130, 64, 90, 25): (0.671279, 0.783911),
        (140, 64, 90, 25): (0.695109, 0.763951),
        (150, 64, 90, 25): (0.705882, 0.753625),
        (160, 64, 90, 25): (0.718692, 0.741976),
        (170, 64, 90, 25): (0.730432, 0.730183),
        (180, 64, 90, 25): (0.737381, 0.722583),
    },
}
SELECTIONS = [
    ("fast", 8),
    ("fast", 32),
    ("fast", 128),
    ("fast", 512),
    ("literal", 1),
    ("literal", 4),
]
USUAL = ("fast", 512)
SAMPLINGS = [("over", 64), ("cost", 64), ("under", 64), ("mixed", 64), ("mixed", 8), ("under", 1)]


class Experiments:
    def __init__(self, arguments, runner):
        self.arguments, self.runner = arguments, runner

    @functools.cached_property
    def data(self):
        train, test, encoder = load_chains(self.arguments)
        table = pair_table(slabs_of(train, encoder, sample=self.arguments.sample))
        view = ingest(table, self.runner, 0)
        X, y = stratified_rows(slabs_of(test, encoder), TEST_CONTACTS, TEST_OTHERS)
        counts = f"{view.counts} to train on and {np.bincount(y)} to score"
        print(f"Others and contacts: {counts}", file=sys.stderr)
        return view, X, y

    def features(self, selection):
        """The chosen features, and the CPU seconds that choosing them took."""
        if selection == "all":
            return None, 0.0
        if selection == "random":
            return np.sort(np.random.default_rng(0).choice(631, N_CHOSEN, replace=False)), 0.0

        def choose():
            view, start = self.data[0], time.process_time()
            weights = defw_weights(view, DEFWSettings(*selection), self.runner)
            return best_features(weights, N_CHOSEN), time.process_time() - start

        return self.once("defw", selection, choose)

    def forest(self, ratio, partitions, selection, at_a_node, sampling="over"):
        """The figures of one forest of the paper's kind: entropy, full depth and hard votes."""
        settings = ForestSettings(
            max(N_TREES, partitions),
            at_a_node,
            sampling,
            ratio / 100,
            partitions,
            "entropy",
            voting="hard",
        )

        def grow():
            (view, X, y), (features, _) = self.data, self.features(selection)
            # A first small tree, so that loading the kernels is not timed.
            grow_forest(
                view,
                replace(settings, n_trees=1, sampling="under", max_depth=1),
                self.runner,
                features,
            )
            start = time.process_time()
            trees = grow_forest(view, settings, self.runner, features).trees
            seconds, votes = time.process_time() - start, trees.scores(X)[:, 1]
            called = (np.sign(votes.round(6) - 0.5) + 1) / 2  # a tie is decided by lot
            tpr, tnr = called[y].mean(), 1 - called[~y].mean()
            false, true, _ = roc_curve(y, votes)
            best, auc = (true * (1 - false)).max(), roc_auc_score(y, votes)
            return {
                "tpr": tpr,
                "tnr": tnr,
                "vote": tpr * tnr,
                "best": best,
                "auc": auc,
                "seconds": seconds,
            }

        return self.once("forest", (ratio, partitions, selection, at_a_node, sampling), grow)

    def once(self, kind, key, function):
        name = "-".join(re.findall(r"[\w.]+", f"{kind} {self.arguments.sample} {key}"))
        return kept(self.arguments, name, function)


def paper_tables(experiments):
    for title, rows in PUBLISHED.items():
        print(f"\n{title}")
        print_header(
            "ROS %", "Partitions", "Features", "A node", "TPR", "TNR", "TPR x TNR",
            "Paper: TPR", "TNR", "TPR x TNR", "Ours at the best threshold",
        )  # fmt: skip
        for key, (tpr, tnr) in rows.items():
            ratio, partitions, width, at_a_node = key
            ours = experiments.forest(
                ratio, partitions, "all" if width == 631 else USUAL, at_a_node
            )
            figures = (ours["tpr"], ours["tnr"], ours["vote"], tpr, tnr, tpr * tnr, ours["best"])
            print_row(*key, *(f"{figure:.3f}" for figure in figures))
            yield {"key": key, "paper": tpr * tnr} | ours


def fit_times(experiments):
    print_header("Partitions", "631 features, CPU s", "90 features, CPU s")
    for partitions in (16, 64, 192):
        both = [experiments.forest(100, partitions, *each) for each in (("all", 11), (USUAL, 8))]
        print_row(partitions, *(forest["seconds"] for forest in both))
        yield {"partitions": partitions, "all": both[0]["seconds"], "chosen": both[1]["seconds"]}


def slice_counts(experiments):
    print_header("Features", "CPU s to choose", "TPR x TNR at the best threshold", "AUC")
    for selection in ("all", "random", *SELECTIONS):
        found = experiments.forest(130, 64, selection, 11 if selection == "all" else 8)
        name = selection if isinstance(selection, str) else "{} DEFW, {} slices".format(*selection)
        print_row(
            name, experiments.features(selection)[1], f"{found['best']:.3f}", f"{found['auc']:.3f}"
        )
        yield {"selection": selection} | found


def samplings(experiments):
    print_header(
        "Sampling", "Partitions", "TPR x TNR by vote", "At the best threshold", "AUC", "CPU s"
    )
    for sampling, partitions in SAMPLINGS:
        found = experiments.forest(100, partitions, USUAL, 8, sampling)
        figures = (f"{found[name]:.3f}" for name in ("vote", "best", "auc"))
        print_row(sampling, partitions, *figures, found["seconds"])
        yield {"sampling": sampling, "partitions": partitions} | found


def main():
    made = parser(__doc__)
    made.add_argument("--sample", type=float, default=0.025, help="the share of the training pairs")
    arguments = made.parse_args()
    with Runner(arguments.threads) as runner:
        experiments = Experiments(arguments, runner)
        studies = (paper_tables, fit_times, slice_counts, samplings)
        figures = {study.__name__: list(study(experiments)) for study in studies}
    save_figures(arguments, "paper", figures)


if __name__ == "__main__":
    main()
