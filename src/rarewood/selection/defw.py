"""DEFW: evolve feature weights on many small, balanced slices of a table, and average them.

The literal method is one round over large slices. The fast method takes several rounds over small
ones: each round finds neighbours under the mean weights so far, and spends its slices on fewer,
better features.
"""

from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from rarewood.errors import is_count, refuse
from rarewood.hashing import salt_for
from rarewood.jobs.runner import Runner
from rarewood.selection.evolution import evolve
from rarewood.selection.fitness import (
    PROBE_SHARE,
    Slice,
    fast_problem,
    literal_problem,
)
from rarewood.selection.neighbours import scale
from rarewood.selection.subset import best_features
from rarewood.store.view import Rows, View

FITNESSES = ("fast", "literal")

_ROUNDS = 8
_FINALISTS = 192  # features that are still weighed in the last round
_SLICE_FEATURES = 1024  # a wider table is weighed in random blocks of features
_MUTED_SHARE = 0.25
_TASK_CELLS = 1 << 21
_SLICES_A_TASK = 8
_SHARED_WORK = 1 << 24  # differences in one slice


@dataclass(frozen=True)
class DEFWSettings:
    """See `rarewood.DEFWSelector`, whose parameters these are."""

    fitness: str = "fast"
    n_slices: int | str = "auto"
    slice_rows: int | str = "auto"
    n_generations: int | str = "auto"

    @classmethod
    def of(cls, estimator: Any) -> "DEFWSettings":
        """From an estimator's parameters of the same names."""
        return cls(*(getattr(estimator, field.name) for field in fields(cls)))

    def __post_init__(self) -> None:
        if self.fitness not in FITNESSES:
            refuse("fitness", self.fitness, f"one of {', '.join(FITNESSES)}")
        for name, least in (("n_slices", 1), ("slice_rows", 4), ("n_generations", 0)):
            if getattr(self, name) != "auto" and not is_count(getattr(self, name), least):
                refuse(name, getattr(self, name), f"'auto' or a whole number from {least}")

    def rank(self, view: View, runner: Runner) -> np.ndarray:
        """A weight from 0 to 1 for each feature, for the view's own target."""
        return defw_weights(view, self, runner)


@dataclass(frozen=True)
class Budget:
    """The settings, with "auto" worked out from the class counts."""

    literal: bool
    n_slices: int
    class_rows: int  # the most that a slice takes from one class
    n_generations: int

    @classmethod
    def of(cls, settings: DEFWSettings, counts: np.ndarray, n_features: int) -> "Budget":
        def given(value: int | str, otherwise: float) -> int:
            return int(otherwise if value == "auto" else value)

        n_classes = int(np.count_nonzero(counts))
        second, most = map(int, np.sort(counts)[-2:])
        if settings.fitness == "literal":
            # The paper cuts the whole oversampled table into slices of about 1,900 rows.
            class_rows = min(max(given(settings.slice_rows, 1900) // n_classes, 2), most)
            n_slices = given(settings.n_slices, min(round(most / class_rows), 16))
            return cls(True, n_slices, class_rows, given(settings.n_generations, 500))
        # If one class crowded a slice, every row's nearest neighbours would be of that class.
        class_rows = max(given(settings.slice_rows, 800) // n_classes, 2)
        class_rows = min(class_rows, max(2 * second, 32))
        # More slices sharpen the order of weak features, of which a narrow table has few.
        usual = min(np.clip(16 * second / class_rows, 24, 512), max(n_features, 16))
        n_slices = given(settings.n_slices, usual)
        return cls(False, n_slices, class_rows, given(settings.n_generations, 15))

    def slice_bytes(self, n_rows: int, n_classes: int, n_features: int) -> int:
        n_probes = n_classes * (PROBE_SHARE * self.class_rows + 1) if self.literal else n_rows
        return int(n_rows * (20 * n_features + 4 * n_probes) + 64 * n_features)


def defw_weights(view: View, settings: DEFWSettings, runner: Runner) -> np.ndarray:
    """Each feature's mean weight over the slices that held it, float64 (n_features,)."""
    counts, n_features = view.counts, view.n_features
    if np.count_nonzero(counts) < 2:
        return np.zeros(n_features)
    budget = Budget.of(settings, counts, n_features)
    n_rounds = 1 if budget.literal else min(_ROUNDS, budget.n_slices)
    widths = np.geomspace(n_features, min(n_features, _FINALISTS), n_rounds).round().astype(int)
    slice_rows = int(np.minimum(counts, budget.class_rows).sum())
    rng = np.random.default_rng(salt_for(view.seed, "blocks"))

    totals, n_seen = np.zeros(n_features), np.zeros(n_features)
    weights, n_draws = np.ones(n_features), 0
    for done, width in enumerate(widths):
        # A feature that fell behind comes back if the others' means sink below its own.
        contenders = rng.permutation(best_features(weights, width))
        n_blocks = 1 if budget.literal else -(-width // _SLICE_FEATURES)
        blocks = [np.sort(block) for block in np.array_split(contenders, n_blocks)]
        n_slices = (budget.n_slices + done) // n_rounds
        n_slices = -(-n_slices // n_blocks)
        shares = [1] * n_slices if budget.literal else _shares(n_slices, slice_rows, len(blocks[0]))
        guide = np.maximum(weights**2, 1e-4).astype(np.float32)
        tasks = [(block, guide[block], share) for block in blocks for share in shares]
        task_bytes = view.gather_bytes(max(shares) * slice_rows, len(blocks[0]))
        task_bytes += budget.slice_bytes(slice_rows, view.n_classes, len(blocks[0]))
        title = "Weighing features" + (f", round {done + 1} of {n_rounds}" if n_rounds > 1 else "")
        arguments = [(view, budget, *task, n_draws + k) for k, task in enumerate(tasks)]
        sums = runner.map(title, _weigh, arguments, task_bytes, 4 * len(blocks[0]) * len(tasks))
        for (block, _, n_own), own in zip(tasks, sums, strict=True):
            totals[block] += own
            n_seen[block] += n_own
        weights, n_draws = totals / n_seen, n_draws + len(tasks)
    return weights


def _shares(n_slices: int, n_rows: int, n_features: int) -> list[int]:
    """How many of a block's slices each task takes. A round ends with its last task, so the tasks
    are of one size, and come in fours where there is work enough."""
    n_tasks = -(-n_slices // np.clip(_TASK_CELLS // (n_rows * n_features), 1, _SLICES_A_TASK))
    if n_rows * n_rows * n_features > _SHARED_WORK:
        n_tasks = min(-(-n_tasks // 4) * 4, n_slices)
    return [(n_slices + k) // n_tasks for k in reversed(range(n_tasks))]


def _weigh(
    view: View, budget: Budget, features: np.ndarray, guide: np.ndarray, n_slices: int, draw: int
) -> np.ndarray:
    """The sum of the best weights of some slices, float32 (len(features),)."""
    rng = np.random.default_rng(salt_for(view.seed, "slices", draw))
    # A sample's size varies by chance; asking for at least 32 rows keeps every class in it.
    rows = view.sample(max(n_slices * budget.class_rows, 32), draw, features)
    members = [rng.permutation(np.flatnonzero(rows.y == c)) for c in np.unique(rows.y)]
    n_levels = view.schema.n_levels[features]
    total = np.zeros(len(features), np.float32)
    for k in range(n_slices):
        taken = [np.roll(own, -k * budget.class_rows)[: budget.class_rows] for own in members]
        piece = _slice(rows[rng.permutation(np.concatenate(taken))], n_levels, budget.literal)
        if budget.literal:
            problem = literal_problem(piece, budget.class_rows, rng)
            total += evolve(problem, budget.n_generations, rng)
        else:
            # Rows match best on the features that chose them as neighbours, which flatters those
            # features' margins. So in each slice some features have no say in the choice.
            heard = rng.random(len(guide)) >= _MUTED_SHARE
            heard[rng.integers(len(guide))] = True
            problem, estimates = fast_problem(piece, guide * heard)
            # A few hundred trials say next to nothing about more weights than the finalists'.
            n_generations = -(-budget.n_generations * min(len(guide), _FINALISTS) // len(guide))
            total += estimates * evolve(problem, n_generations, rng)
    return total


def _slice(rows: Rows, n_levels: np.ndarray, by_range: bool) -> Slice:
    # Bins, even where raw values are at hand: a block of a wide table then costs only its own size.
    values = rows.store.plan.binning.decode(rows.bins, rows.positions, rows.features)
    return Slice(*scale(values, n_levels, by_range), rows.y, rows.weight, rows.group)


@dataclass(frozen=True)
class EveryLabel:
    """DEFW for a selector, which has to serve all the labels of multi-label data at once."""

    settings: DEFWSettings

    def rank(self, view: View, runner: Runner) -> np.ndarray:
        targets = [view.target(k) for k in range(len(view.schema.targets))]
        varied = [own for own in targets if np.count_nonzero(own.counts) > 1] or targets
        return np.mean([self.settings.rank(own, runner) for own in varied], axis=0)
