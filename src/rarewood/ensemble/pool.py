"""The pool: 22 models as rows of one table, in the order in which they are tried."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from typing import Any

import numpy as np

from rarewood.ensemble import kernels, learners
from rarewood.ensemble.bags import Supply, support
from rarewood.ensemble.boosting import Style, boosting
from rarewood.ensemble.deep import deep_network
from rarewood.ensemble.learners import Fitted
from rarewood.errors import RarewoodError

Setting = dict[str, Any]

_COMMON_ROWS = 10_000
_ROW_BYTES = 120  # labels, weights and indices, beside the cells
_CLASS_BYTES = 24  # a row's scores, gradients and the like, for each class


@dataclass(frozen=True)
class Shape:
    """What decides which members a table warrants."""

    counts: np.ndarray  # the rows of each class that occurs
    balance: float
    n_features: int
    width: int  # once nominal features are indicators

    @property
    def n_classes(self) -> int:
        return len(self.counts)

    @property
    def n_rare(self) -> int:
        return support(self.counts)

    @property
    def n_rows(self) -> int:
        return self.useful_rows(_COMMON_ROWS)

    def useful_rows(self, common_rows: int) -> int:
        """The commonest class stops helping at a few times the rows of the next; later if the
        metric depends on the natural frequencies."""
        most = max(common_rows, 4 * np.sort(self.counts)[-2:][0]) * (1 if self.balance == 1 else 2)
        return int(np.minimum(self.counts, most if self.balance else np.inf).sum())


@dataclass(frozen=True)
class Range:
    """The tables on which a member is worth its time."""

    rows: float = math.inf  # at most
    classes: float = math.inf  # at most
    cells: float = math.inf  # at most
    rare: int = 0  # at least
    features: tuple[float, float] = (0, math.inf)

    def objection(self, shape: Shape) -> str | None:
        objections = {
            "too many rows for it": shape.n_rows > self.rows,
            "too many cells for it": shape.n_rows * shape.width > self.cells,
            "too many classes for it": shape.n_classes > self.classes,
            "too few rare rows for it": shape.n_rare < self.rare,
            "too few features for it": shape.n_features < self.features[0],
            "too many features for it": shape.width > self.features[1],
        }
        return next((words for words, holds in objections.items() if holds), None)


@dataclass(frozen=True)
class Member:
    name: str
    family: str
    learn: Callable[..., Any]
    grid: tuple[Setting, ...]
    suits: Range | None = None  # where the default runs it; None if it seldom earns a seat
    most_rows: int = 100_000
    common_rows: int = _COMMON_ROWS  # of a common class that it takes however few the rare ones are
    cell_bytes: int = 12  # its peak memory for each cell of the bag
    pair_bytes: int = 0  # and for each pair of rows
    growth: float = 1.3  # its time grows at most as this power of the rows
    iterative: bool = False  # learns all settings in one run over many bags, and heeds a deadline
    anchor: bool = False  # gains so much from more rows that a trial on few says little about it

    def bytes_for(self, n_rows: float, shape: Shape) -> int:
        cells = shape.n_features if self.iterative or self.family == "forest" else shape.width
        a_row = self.cell_bytes * cells + _ROW_BYTES + _CLASS_BYTES * shape.n_classes
        return int(n_rows * a_row + self.pair_bytes * n_rows**2)

    def rows_within(self, budget: int, shape: Shape) -> int:
        """The largest bag on which it needs at most `budget` bytes, but some rows of each class."""
        a_row = self.bytes_for(1, shape)
        fitting = 2 * budget / (a_row + math.sqrt(a_row**2 + 4 * self.pair_bytes * budget))
        allowed = max(min(fitting, self.most_rows), 4 * shape.n_classes, 50)
        return int(min(allowed, shape.useful_rows(self.common_rows)))

    def fit(self, supply: Supply, settings: Sequence[Setting]) -> tuple[list[Fitted], Any]:
        """One model for each setting, and which of the problem's classes they know."""
        bag = supply.bag()
        if bag.n_classes < 2:
            return [], bag.known
        if self.iterative:
            return self.learn(bag, supply, settings), bag.known
        return [self.learn(bag, supply, **setting) for setting in settings], bag.known


def _grid(**values: Sequence[Any]) -> tuple[Setting, ...]:
    return tuple(dict(zip(values, each, strict=True)) for each in product(*values.values()))


# Kinds of member, by what they cost.
_iterative = partial(
    Member, grid=_grid(length=[0.33, 1.0]), most_rows=400_000, cell_bytes=3, growth=0.7,
    iterative=True,
)  # fmt: skip
_forest = partial(Member, family="forest", grid=_grid(), most_rows=200_000, cell_bytes=8)
_kernel = partial(Member, family="kernel", most_rows=6000, common_rows=1500, growth=2.5)
_small = partial(Member, most_rows=10_000)

_LEAVES = _grid(leaf=[1, 2, 5, 10])
_SVM_GRID = tuple({"C": C, "gamma": g} for C, g in ((1, 0.2), (0.3, 1), (3, 1), (1, 4)))
_WIDE = (60, math.inf)

# fmt: off
POOL: tuple[Member, ...] = (
    Member("logistic", "linear", learners.logistic,
           _grid(scaling=["robust", "standard"], C=[0.003, 0.1, 3]), Range(), 30_000, growth=1.1),
    _iterative("boosting", "boosting", partial(boosting, style=Style(12, 0.1, 2.5, 5)),
               suits=Range(classes=40), anchor=True),
    _forest("forest", learn=partial(learners.forest, sampling="mixed", features=1),
            suits=Range(2_000_000)),
    _kernel("kernel_ridge", learn=kernels.kernel_ridge, grid=_grid(alpha=[0.2, 2]),
            suits=Range(25_000), pair_bytes=9),
    _iterative("deep_network", "network", deep_network, suits=Range(rare=1000), anchor=True),
    _forest("balanced_forest", learn=partial(learners.forest, sampling="under", features=4),
            suits=Range(60_000, classes=25)),
    _kernel("weighted_kernel_ridge", learn=kernels.weighted_kernel_ridge,
            grid=_grid(alpha=[0.2, 2]), suits=Range(25_000, classes=25), pair_bytes=9,
            cell_bytes=16),
    Member("extra_trees", "trees", learners.extra_trees, _grid(leaf=[2]),
           Range(50_000, cells=12e6), 30_000, common_rows=2000),
    _kernel("rbf_svm", learn=kernels.rbf_svm, grid=_SVM_GRID,
            suits=Range(12_000, classes=12), pair_bytes=18),
    _iterative("boosted_stumps", "boosting", partial(boosting, style=Style(2, 0.25, 2.5, 5)),
               suits=Range(60_000, classes=12)),
    _small("network", "network", learners.network, _grid(alpha=[3]),
           Range(12_000, features=(0, 1000)), common_rows=3000, growth=1.1),
    _kernel("screened_svm", learn=kernels.screened_svm, grid=_grid(n_features=[10, 50]),
            suits=Range(12_000, classes=12, features=_WIDE), pair_bytes=18),
    _forest("rosefw", learn=learners.rosefw, grid=_grid(power=[0.45, 0.7]),
            suits=Range(60_000, rare=250, features=(30, 1000))),
    _iterative("deep_boosting", "boosting", partial(boosting, style=Style(31, 0.1, 10, 0.5)),
               suits=Range(60_000, classes=12, rare=1000)),
    _small("linear_svm", "linear", learners.linear_svm, _grid(C=[0.001, 0.1, 10]), cell_bytes=28),
    _small("neighbours", "neighbours", learners.neighbours,
           _grid(k=[1, 3, 5, 10, 15], by_distance=[False, True])),
    Member("naive_bayes", "bayes", learners.naive_bayes, _grid(smoothing=[1e-3, 0.05]),
           cell_bytes=28),
    Member("tree", "trees", learners.tree, _LEAVES, most_rows=30_000),
    Member("random_tree", "trees", learners.random_tree, _LEAVES),
    _small("bagging", "trees", learners.bagging, _grid(leaf=[2, 10])),
    _small("adaboost_stumps", "boosting", learners.adaboost, _grid(depth=[1], rounds=[50])),
    _small("adaboost_trees", "boosting", learners.adaboost, _grid(depth=[4], rounds=[20])),
)
# fmt: on


def members_of(wanted: Any) -> tuple[Member, ...]:
    """The members that the `members` parameter names: "auto", "all", or a list of names of the
    pool and scikit-learn classifiers, in which "auto" stands for the default's choice."""
    named = {member.name: member for member in POOL}
    members: dict[str, Member] = {}
    for each in wanted if isinstance(wanted, list | tuple) else [wanted]:
        if not isinstance(each, str):
            members |= _foreign(each, len(members))
        elif each == "auto":
            members = named | members
        elif each == "all" or each in named:
            members |= {
                n: replace(m, suits=Range()) for n, m in named.items() if each in (n, "all")
            }
        else:
            raise RarewoodError(
                f"the pool has no member {each!r}; choose 'auto', 'all' or from {', '.join(named)}"
            )
    if not members:
        raise RarewoodError("members is empty; pass 'auto', 'all' or a list of names")
    return tuple(members.values())


def _foreign(estimator: Any, position: int) -> dict[str, Member]:
    if not hasattr(estimator, "predict_proba") and not hasattr(estimator, "decision_function"):
        raise RarewoodError(
            f"a member must be a name or a classifier with predict_proba or decision_function, "
            f"not {estimator!r}"
        )
    name, learn = (
        f"{type(estimator).__name__}_{position}",
        partial(learners.foreign, estimator=estimator),
    )
    return {name: Member(name, "own", learn, _grid(), Range(), cell_bytes=28, growth=2.0)}
