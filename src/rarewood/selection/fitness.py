"""How good a vector of feature weights is on one slice: TPR x TNR of a nearest-neighbour rule.

The literal fitness searches the slice for each probe's nearest row at every call, and counts the
probe as right or wrong. The fast fitness finds each row's nearest hits and misses once, so that a
call is one small matrix product, and counts a row as partly right by the margin between the two.
"""

from typing import NamedTuple

import numpy as np

from rarewood.jit import inlined, kernel
from rarewood.selection.neighbours import active_features, distances, shortlist, shortlist_costs

N_NEIGHBOURS = 4
PROBE_SHARE = 0.05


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
    matrix: np.ndarray  # literal: the slice's columns; fast: its shortlist costs
    caps: np.ndarray
    y: np.ndarray  # each row's class, renumbered to those present
    probes: np.ndarray  # the rows that are scored
    share: np.ndarray  # each probe's share of its class
    recalls: np.ndarray  # scratch (n_classes,)
    sums: np.ndarray  # scratch; literal: (n_probes, n_rows); fast: (1, 2 * n_rows)
    n_scored: int  # classes that have probes
    sharpness: float = 1.0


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


def fast_problem(rows: Slice, guide: np.ndarray) -> Problem:
    """The fast fitness, with neighbours found under the float32 weights `guide`."""
    y, counts = np.unique(rows.y, return_inverse=True, return_counts=True)[1:]
    probes = np.arange(len(y))
    distance = np.empty((len(y), len(y)), np.float32)
    distances(rows.columns, rows.caps, guide, probes, distance)
    shortlists = np.empty((N_NEIGHBOURS, 2 * len(y)), np.uint32)
    shortlist(distance, y, rows.group, shortlists)
    costs = np.empty((len(guide), 2 * len(y)), np.float32)
    shortlist_costs(rows.columns, rows.caps, shortlists, costs)

    # A row that is alone in its class has no hit to be near; it only serves as a miss.
    scored = counts > 1 if counts.max() > 1 else counts > 0
    share = _class_shares(y, rows.weight) * scored[y]
    sums = np.empty((1, 2 * len(y)), np.float32)
    recalls = np.empty(len(counts))
    problem = Problem(False, costs, rows.caps, y, probes, share, recalls, sums, int(scored.sum()))
    # Margins shrink as features multiply. This keeps the sigmoid's slope where the rows are.
    spread = float(margins(problem, np.ones(len(guide), np.float32)).std())
    return problem._replace(sharpness=1 / max(spread, 1e-3))


def _class_shares(y: np.ndarray, weight: np.ndarray) -> np.ndarray:
    return weight / np.bincount(y, weight)[y]


def informed_guess(problem: Problem) -> np.ndarray:
    """Weights that rise with how surely each feature parts misses more than hits (fast only)."""
    guess = np.empty(len(problem.matrix), np.float32)
    _informed_guess(problem.matrix, problem.share / problem.n_scored, guess)
    return guess


@kernel
def _informed_guess(costs: np.ndarray, share: np.ndarray, out: np.ndarray) -> None:
    n_rows = len(share)
    for j in range(len(costs)):
        hits, misses = costs[j, :n_rows], costs[j, n_rows:]
        mean, variance = 0.0, 1e-30
        for row in range(n_rows):
            mean += share[row] * (misses[row] - hits[row])
        for row in range(n_rows):
            variance += (share[row] * (misses[row] - hits[row] - mean)) ** 2
        # A standard score of 0 gives 0.2, and no score reaches 1, so strong features do not tie.
        evidence = max(mean / np.sqrt(variance) + 1, 0.0)
        out[j] = evidence / (evidence + 4)


@kernel
def margins(problem: Problem, weights: np.ndarray) -> np.ndarray:
    """Each row's (miss - hit) / (miss + hit) distance, from -1 to 1, in the problem's scratch."""
    costs, sums = problem.matrix, problem.sums[0]
    sums[:] = 0
    features, w = active_features(weights)
    for t in range(0, len(features), 4):
        c0, c1 = costs[features[t]], costs[features[t + 1]]
        c2, c3 = costs[features[t + 2]], costs[features[t + 3]]
        w0, w1, w2, w3 = w[t], w[t + 1], w[t + 2], w[t + 3]
        for i in range(len(sums)):
            sums[i] += (w0 * c0[i] + w1 * c1[i]) + (w2 * c2[i] + w3 * c3[i])
    hits, misses = sums[: len(sums) // 2], sums[len(sums) // 2 :]
    for row in range(len(hits)):
        hits[row] = (misses[row] - hits[row]) / (misses[row] + hits[row] + np.float32(1e-20))
    return hits


@inlined
def _soft_recalls(problem: Problem, weights: np.ndarray) -> None:
    right = margins(problem, weights)
    sharpness, half = np.float32(problem.sharpness), np.float32(0.5)
    for row in range(len(right)):
        x = right[row] * sharpness
        right[row] = half + half * x / np.sqrt(np.float32(1) + x * x)  # a sigmoid that vectorises
    for row in range(len(right)):
        problem.recalls[problem.y[row]] += problem.share[row] * right[row]


@inlined
def _hard_recalls(problem: Problem, weights: np.ndarray) -> None:
    distances(problem.matrix, problem.caps, weights, problem.probes, problem.sums)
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
