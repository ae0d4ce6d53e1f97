"""Grow a forest on a view: one task for each partition, or for some of its trees."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from rarewood.errors import RarewoodError
from rarewood.forest.arrays import Features, Grown, Limits, Work
from rarewood.forest.bags import Bags, out_of_bag
from rarewood.forest.lists import lists_bytes, make_lists
from rarewood.forest.pool import make_pool
from rarewood.forest.settings import ForestSettings
from rarewood.forest.tree import grow_trees
from rarewood.hashing import mixed, salt_for
from rarewood.jobs.runner import Runner
from rarewood.predictors.trees import SPLIT, Trees
from rarewood.scoring.heldout import HeldOut, held_out_limits
from rarewood.store.blocks import KEYS
from rarewood.store.view import View, score_rows

__all__ = ["Forest", "ForestSettings", "grow_forest", "listing_bytes"]

# A task should take a few seconds at most: it is the unit of progress, of resuming and of Ctrl-C.
_CELLS_A_TASK = 300_000_000
_CELLS_A_THREAD = 1_000_000  # less is done before a second thread has started
_WORK_BYTES_A_ROW = 12  # beyond gathering's peak, most of which is free again by then
_BYTES_A_SPLIT = 24
# A smoothed leaf stores a share for every class, where pure leaves would be stored only once.
_MOST_SMOOTHED_CLASSES = 16


@dataclass(frozen=True)
class Forest:
    trees: Trees
    importances: np.ndarray  # float64 (n_features,): mean decrease in impurity, adding up to 1
    salts: np.ndarray  # uint64 (n_trees,): with a row's group, tells if the tree could see it
    bags: Bags

    @property
    def details(self) -> dict[str, Any]:
        return {
            "n_trees": self.bags.n_trees,
            "n_partitions": self.bags.n_partitions,
            "n_splits": len(self.trees.splits),
        }

    def out_of_bag(self, view: View, runner: Runner, limits: Any = None) -> HeldOut:
        """Scores for a sample of the view, each from the trees that never saw the row's group."""
        limits = held_out_limits(view.counts) if limits is None else limits
        rows, scores = score_rows(view, [self._unseen_scores], limits, runner)
        held_out = HeldOut(scores[0], rows.y, rows.share, rows.group)
        scored = ~np.isnan(scores[0, :, 0])
        return held_out if scored.all() else held_out[scored]

    def _unseen_scores(self, X: Any, facts: np.ndarray) -> np.ndarray:
        step = max(1, 2_000_000 // len(self.salts))
        scores = []
        for start in range(0, len(facts), step):
            voters = out_of_bag(facts["group"][start : start + step].copy(), self.salts)
            sums = self.trees.sums(X[start : start + step], voters)
            with np.errstate(invalid="ignore"):
                scores.append(sums / np.einsum("ij->i", sums)[:, None])
        return np.concatenate(scores)


def grow_forest(
    view: View, settings: ForestSettings, runner: Runner, features: Any = None
) -> Forest:
    """Grow the trees on all the view's features, or on those at the positions `features`."""
    counts = view.counts
    if not counts.any():
        raise RarewoodError("there are no labelled rows to grow trees on")
    numbers = _numbers(view, features)
    width = len(numbers)
    bags = Bags.plan(settings, counts, width)
    in_window = bags.widths * counts

    def task_bytes(n_trees: int) -> int:
        n_rows = bags.union(n_trees) / KEYS @ counts
        own_columns = None if features is None else width
        listing = listing_bytes(view, n_rows, features)
        return view.gather_bytes(n_rows, own_columns) + int(n_rows * _WORK_BYTES_A_ROW) + listing

    # A full-depth tree has about as many splits as its bag has rows outside the largest class.
    n_rare = in_window.sum() - in_window.max()
    n_splits = (min(n_rare, in_window.sum() / 4) + 1) / np.log2(settings.min_samples_split)
    limits = Limits(
        settings.features_a_node(width),
        int(min(settings.max_depth or KEYS, KEYS)),
        int(min(settings.min_samples_split, KEYS)),
        settings.criterion == "entropy",
        settings.voting == "hard",
        settings.voting == "smooth" and view.n_classes <= _MOST_SMOOTHED_CLASSES,
    )
    split_bytes = _BYTES_A_SPLIT + 4 * view.n_classes * limits.smooth
    model_bytes = int(settings.n_trees * n_splits * split_bytes)
    remedy = ", or more --partitions, or fewer --trees"
    runner.slots("Joining trees", 0, 2 * model_bytes, ", or fewer --trees")
    slots = runner.slots("Growing trees", task_bytes(1), model_bytes, remedy)
    cells_a_tree = in_window.sum() * (limits.features_a_node + 4)
    if cells_a_tree * settings.n_trees < _CELLS_A_THREAD:
        slots = 1
    # Each task gathers its rows anew, which from disk costs as much as several trees.
    step = max(1 if view.store.in_memory else 12, int(_CELLS_A_TASK / cells_a_tree))
    step = min(step, settings.n_trees)
    room = runner.room - model_bytes
    allowed = max(min(max(room / slots, 1.2 * task_bytes(1)), room), 1 << 20)
    while step > 1 and task_bytes(step) > allowed:
        step = step * 3 // 4
    tasks = []
    for partition in range(bags.n_partitions):
        trees = bags.trees_of(partition)
        # Enough tasks for every worker, in whole rounds.
        rounds = -(-slots // bags.n_partitions)
        n_tasks = min(len(trees), -(-len(trees) // (step * rounds)) * rounds)
        for k in range(n_tasks):
            own = trees[k * len(trees) // n_tasks : (k + 1) * len(trees) // n_tasks]
            tasks.append((view, limits, bags, partition, own, features))
    needed = task_bytes(max(len(task[4]) for task in tasks))
    pieces, salts, gains = zip(
        *runner.map("Growing trees", _grow_some, tasks, needed, model_bytes), strict=True
    )
    importances = np.zeros(view.n_features)
    importances[numbers] = np.sum(gains, axis=0)
    joined = Trees.join([piece for each in pieces for piece in each])
    return Forest(joined, importances / (importances.sum() or 1), np.concatenate(salts), bags)


def listing_bytes(view: View, n_rows: float, features: Any = None) -> int:
    """The memory of a task's lists of unusual cells, given that it gathers so many rows."""
    shared = view.store.in_memory and features is None
    n_positions = view.store.n_rows if shared else int(n_rows)
    return lists_bytes(view.store.plan.binning, _numbers(view, features), n_rows, n_positions)


def _numbers(view: View, features: Any) -> np.ndarray:
    return np.arange(view.n_features) if features is None else np.array(features, np.int64)


def _grow_some(
    view: View, limits: Limits, bags: Bags, partition: int, trees: range, features: Any
) -> tuple[list[Trees], np.ndarray, np.ndarray]:
    windows, union = bags.windows(partition, trees)
    rows = view.gather(union, features)
    merge = view.store.repeated > 0.1 and (bags.widths == 1).all()
    pool = make_pool(rows, bags.weights, view.heaviest, bool(merge))
    binning, numbers = view.store.plan.binning, _numbers(view, features)
    bins, lists = rows.bins.reshape(-1), make_lists(binning, numbers, rows.bins, rows.positions)
    del rows

    n_bins = np.diff(binning.starts)[numbers].astype(np.uint64)
    columns = Features(
        numbers, binning.nominal[numbers], n_bins, binning.starts[numbers], binning.edges, lists
    )
    n_rows = len(pool.entries)
    work = Work.allocate(n_rows, len(numbers), view.n_classes)
    out = Grown.allocate(n_rows + 1 + min(n_rows * len(trees), 1 << 15), view.n_classes)
    salts = mixed(np.array(trees), salt_for(view.seed, "trees"))
    roots, importances = np.empty(len(trees), np.int32), np.zeros(len(numbers), np.int64)
    pieces, done = [], 0
    while done < len(trees):
        out.used[:] = 0
        n_grown = grow_trees(
            bins, pool, windows.starts[done:], windows.widths, bags.skipped, columns, limits,
            work, out, salts[done:], roots[done:], importances,
        )  # fmt: skip
        n_splits, n_sets, n_leaves = out.used
        splits = out.words[: 4 * n_splits].copy().view(SPLIT)
        tables = (out.rules[:n_splits], out.sets[:n_sets], out.leaves[:n_leaves])
        pieces.append(Trees(roots[done : done + n_grown], splits, *(t.copy() for t in tables)))
        done += n_grown
    return pieces, salts, importances
