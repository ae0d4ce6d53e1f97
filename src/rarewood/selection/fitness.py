"""How good a vector of feature weights is on one slice: TPR x TNR of a nearest-neighbour rule.

The literal fitness searches the slice for each probe's nearest row at every call, and counts the
probe as right or wrong. The fast fitness finds each row's nearest hits and misses once, so that a
call is one small matrix product, and counts a row as partly right by the margin between the two.
"""

from typing import NamedTuple

import numpy as np

from rarewood.jit import inlined, kernel
from rarewood.selection.neighbours import active_features, distances, margins, shortlist

N_NEIGHBOURS = 6
PROBE_SHARE = 0.05

# The share of the features' mean variance that is added to each one's, so that a tiny but steady
# margin is not taken for a strong one.
_POOLED_VARIANCE = 0.25


class Slice(NamedTuple):
    """Scaled rows of several classes, in random order."""

    columns: np.ndarray  # float32 (n_features, n_rows)
    caps: np.ndarray  # float32 (n_features,)
    y: np.ndarray
    weight: np.ndarray
    group: np.ndarray


class Problem(NamedTuple):
    """What `fitness` needs. Both kinds have the same types, so the optimiser is compiled once."""

    literal: bool
    matrix: np.ndarray  # literal: the slice's columns; fast: its weighted, standardised margins
    caps: np.ndarray
    y: np.ndarray  # each row's class, renumbered to those present
    probes: np.ndarray  # the rows that are scored
    share: np.ndarray  # each probe's share of its class
    recalls: np.ndarray  # scratch (n_classes,)
    sums: np.ndarray  # scratch; literal: (n_probes, n_rows); fast: (1, n_rows)
    n_scored: int  # classes that have probes


def literal_problem(rows: Slice, class_rows: int, rng: np.random.Generator) -> Problem:
    """The published fitness, on a slice that oversampling fills with `class_rows` rows a class.

    Copies are never neighbours, so they are not made: they only raise the number of probes.
    """
    y = np.unique(rows.y, return_inverse=True)[1]
    members = [np.flatnonzero(y == c) for c in range(y.max() + 1)]
    n_probes = max(1, round(PROBE_SHARE * class_rows))
    probes = np.concatenate([rng.choice(each, n_probes) for each in members])
    share = _class_shares(y[probes], rows.weight[probes])
    sums = np.empty((len(probes), len(y)), np.float32)
    recalls = np.empty(len(members))
    return Problem(True, rows.columns, rows.caps, y, probes, share, recalls, sums, len(members))


def fast_problem(rows: Slice, guide: np.ndarray) -> tuple[Problem, np.ndarray]:
    """The fast fitness, with neighbours found under the float32 weights `guide`, and a first
    estimate of each feature's weight, from 0 to 1.

    The problem's variables are factors on those estimates. A few hundred trials cannot find
    hundreds of weights from nothing, but they can turn down features that add nothing to the rest.
    """
    y, counts = np.unique(rows.y, return_inverse=True, return_counts=True)[1:]
    probes = np.arange(len(y))
    distance = np.empty((len(y), len(y)), np.float32)
    distances(rows.columns, rows.caps, guide, probes, True, distance)
    shortlists = np.empty((N_NEIGHBOURS, 2 * len(y)), np.uint32)
    shortlist(distance, y, rows.group, shortlists)
    matrix = np.empty_like(rows.columns)
    margins(rows.columns, rows.caps, shortlists, matrix)

    # A row that is alone in its class has no hit to be near; it only serves as a miss.
    scored = counts > 1 if counts.max() > 1 else counts > 0
    share, n_scored = _class_shares(y, rows.weight) * scored[y], int(scored.sum())
    estimates = _standardise(matrix, (share / n_scored).astype(np.float32))
    sums, recalls = np.empty((1, len(y)), np.float32), np.empty(len(counts))
    return Problem(False, matrix, rows.caps, y, probes, share, recalls, sums, n_scored), estimates


def _class_shares(y: np.ndarray, weight: np.ndarray) -> np.ndarray:
    return weight / np.bincount(y, weight)[y]


def _standardise(matrix: np.ndarray, share: np.ndarray) -> np.ndarray:
    """Return the estimates, and scale each feature's margins by estimate / standard error.

    Unscaled, a feature on which neighbours usually agree could take any weight for nothing.
    """
    means = np.einsum("ji,i->j", matrix, share)
    deviations = (matrix - means[:, None]) * share
    variances = np.einsum("ji,ji->j", deviations, deviations)
    pooled = (1 - _POOLED_VARIANCE) * variances + _POOLED_VARIANCE * variances.mean()
    errors = np.sqrt(pooled) + np.float32(1e-6)
    # A mean margin of 0 gives 0.2, and none reaches 1, so strong features do not tie.
    evidence = np.maximum(means / errors + 1, 0) * ((variances > 0) | (means > 0))
    estimates = evidence / (evidence + 4)
    matrix *= (estimates / errors)[:, None]
    return estimates


@inlined
def _soft_recalls(problem: Problem, weights: np.ndarray) -> None:
    matrix, sums = problem.matrix, problem.sums[0]
    sums[:] = 0
    features, w = active_features(weights)
    for t in range(0, len(features), 4):
        m0, m1 = matrix[features[t]], matrix[features[t + 1]]
        m2, m3 = matrix[features[t + 2]], matrix[features[t + 3]]
        w0, w1, w2, w3 = w[t], w[t + 1], w[t + 2], w[t + 3]
        for row in range(len(sums)):
            sums[row] += (w0 * m0[row] + w1 * m1[row]) + (w2 * m2[row] + w3 * m3[row])
    # Margins count in units of their root mean square, so only the weights' proportions matter.
    squares = 1e-20
    for margin in sums:
        squares += margin * margin
    unit, half = np.float32(squares / len(sums)), np.float32(0.5)
    for row in range(len(sums)):
        sums[row] = half + half * sums[row] / np.sqrt(unit + sums[row] * sums[row])  # a sigmoid
    for row in range(len(sums)):
        problem.recalls[problem.y[row]] += problem.share[row] * sums[row]


@inlined
def _hard_recalls(problem: Problem, weights: np.ndarray) -> None:
    distances(problem.matrix, problem.caps, weights, problem.probes, False, problem.sums)
    for p in range(len(problem.probes)):
        sums = problem.sums[p]
        nearest, least = 0, np.float32(np.inf)
        for row in range(len(sums)):
            if sums[row] < least and sums[row] > 0:
                nearest, least = row, sums[row]
        label = problem.y[problem.probes[p]]
        if problem.y[nearest] == label:
            problem.recalls[label] += problem.share[p]


@kernel
def fitness(problem: Problem, weights: np.ndarray) -> float:
    """The product of two classes' recalls, averaged over all pairs of classes."""
    problem.recalls[:] = 0
    if problem.literal:
        _hard_recalls(problem, weights)
    else:
        _soft_recalls(problem, weights)
    total, products = 0.0, 0.0
    for recall in problem.recalls:
        products += total * recall
        total += recall
    n_pairs = problem.n_scored * (problem.n_scored - 1) / 2
    return products / n_pairs if n_pairs else total
