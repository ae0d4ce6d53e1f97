"""Hierarchical selection: which of the survivors vote, and how many votes each has."""

from collections.abc import Callable, Sequence

import numpy as np

_TARGET_STEP = 0.05


def kappa(right: np.ndarray, weight: np.ndarray) -> float:
    """Inter-rater agreement of members, from bool (n_members, n_rows). Lower is more diverse.

    `weight` adds up to 1. A lone member has infinite agreement, so that any second one lowers it.
    """
    n_members = len(right)
    if n_members < 2:
        return np.inf
    n_right = right.sum(axis=0)
    accuracy = n_right @ weight / n_members
    if not 1e-12 < accuracy < 1 - 1e-12:
        return 1.0
    disagreement = 2 * (n_right * (n_members - n_right)) @ weight / (n_members * (n_members - 1))
    return float(1 - disagreement / (2 * accuracy * (1 - accuracy)))


def circulate(
    candidates: Sequence[int],
    accuracy: Callable[[list[int]], float],
    agreement: Callable[[list[int]], float],
) -> list[int]:
    """The published search: forward passes over the candidates, toward a falling target.

    A candidate is accepted if agreement does not rise and accuracy does. It may be accepted again
    in a later pass, and is then listed, and votes, twice.
    """
    chosen = [candidates[0]]
    best, target = accuracy(chosen), 1.0
    queue = candidates[1:]
    while best < target:
        for candidate in queue:
            larger = [*chosen, candidate]
            if (
                agreement(larger) <= agreement(chosen)
                and (score := accuracy(larger)) > best + 1e-12
            ):
                chosen, best = larger, score
                if best >= target:
                    return chosen
        queue, target = candidates, target - _TARGET_STEP
    return chosen


def forward(
    candidates: Sequence[int],
    seeds: Sequence[int],
    margins: np.ndarray,
    loss: Callable[[np.ndarray], np.ndarray],
    n_votes: int,
) -> list[int]:
    """The default search: give each of the `seeds` a vote, and each further one of the `n_votes`
    to the candidate that makes the loss of the mean margins least.

    The loss of a mean is the members' mean loss less a term that grows with their disagreement, so
    it rewards accuracy and diversity at once. The seeds keep a few lucky rows from handing
    everything to one member. `margins` is (n_members, ...); `loss` takes a stack of margins.
    """
    chosen = list(seeds)
    total, offered = margins[chosen].sum(axis=0), margins[list(candidates)]
    while len(chosen) < n_votes:
        best = int(np.argmin(loss((total + offered) / (len(chosen) + 1))))
        chosen.append(candidates[best])
        total = total + offered[best]
    return chosen
