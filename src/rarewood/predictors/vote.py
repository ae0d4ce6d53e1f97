"""Ways to join several models into one."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from rarewood.plain import require, require_array
from rarewood.predictors.layers import softmax
from rarewood.predictors.scorer import Scorer
from rarewood.tables.batch import Matrix

Voter = TypeVar("Voter")


def ballot(shares: np.ndarray, n_votes: float, n_cast: float) -> np.ndarray:
    """One member's `n_votes` of the `n_cast` in all, for each row's most likely class.

    The member's shares are added in so small a dose that all of them together are worth half a
    vote. They therefore only break ties, in favour of the highest mean share.
    """
    votes = shares * (0.5 / n_cast)
    votes[np.arange(len(shares)), shares.argmax(axis=1)] += 1
    return votes * (n_votes / (n_cast + 0.5))


def count_votes(voters: Sequence[Voter], cast: Callable[[Voter], np.ndarray]) -> np.ndarray:
    """Add up the voters' ballots by halves. Counts are added, never winners, so that the result
    is that of a plain vote; only one partial count for each level is held at a time."""
    if len(voters) == 1:
        return cast(voters[0])
    half = len(voters) // 2
    return count_votes(voters[:half], cast) + count_votes(voters[half:], cast)


def against_rest(positives: Iterable[np.ndarray]) -> np.ndarray:
    """Class shares from each class's own share against the rest."""
    shares = np.column_stack(list(positives)) + 1e-12
    return shares / shares.sum(axis=1, keepdims=True)


@dataclass(frozen=True)
class Committee(Scorer):
    """What every joined model has."""

    members: tuple[Scorer, ...]

    def check(self) -> None:
        require(self.members and all(isinstance(m, Scorer) for m in self.members), "bad members")

    def check_shape(self, n_features: int, n_classes: int) -> None:
        for member in self.members:
            member.check_shape(n_features, n_classes)


@dataclass(frozen=True)
class MajorityVote(Committee, kind="majority"):
    """Each member votes for one class; the scores are the shares of the votes."""

    votes: np.ndarray  # float64 (n_members,): how many votes each member has

    def scores(self, X: Matrix) -> np.ndarray:
        return self.join(lambda m: self.members[m].scores(X))

    def join(self, scores_of: Callable[[int], np.ndarray]) -> np.ndarray:
        return count_votes(
            range(len(self.votes)), lambda m: ballot(scores_of(m), self.votes[m], self.votes.sum())
        )

    def check(self) -> None:
        super().check()
        require_array(self.votes, "the members' votes", np.float64, len(self.members))
        require(((self.votes >= 1) & (self.votes < 1e9)).all(), "bad number of votes")


@dataclass(frozen=True)
class Blend(Committee, kind="blend"):
    """A weighted mean of the members' calibrated log odds."""

    slopes: np.ndarray  # float64 (n_members,): weight times calibration slope
    offsets: np.ndarray  # float64 (n_classes,)
    floor: float  # added to shares: it bounds the say of a member that is certain without cause

    def scores(self, X: Matrix) -> np.ndarray:
        return self.join(lambda m: self.members[m].scores(X))

    def join(self, scores_of: Callable[[int], np.ndarray]) -> np.ndarray:
        margins = count_votes(
            range(len(self.slopes)), lambda m: self.slopes[m] * np.log(scores_of(m) + self.floor)
        )
        return softmax(margins + self.offsets)

    def check(self) -> None:
        super().check()
        require_array(self.slopes, "the members' weights", np.float64, len(self.members))
        require_array(self.offsets, "the class offsets", np.float64, None)
        require((np.abs(np.append(self.slopes, self.offsets)) < 1e9).all(), "bad member weight")
        require(0 < self.floor <= 1, "bad floor")

    def check_shape(self, n_features: int, n_classes: int) -> None:
        super().check_shape(n_features, n_classes)
        require(len(self.offsets) == n_classes, "the blend has the wrong number of classes")


@dataclass(frozen=True)
class OneAgainstRest(Committee, kind="one_against_rest"):
    """One two-class model for each class; the highest share wins."""

    def scores(self, X: Matrix) -> np.ndarray:
        return against_rest(member.scores(X)[:, 1] for member in self.members)

    def check_shape(self, n_features: int, n_classes: int) -> None:
        super().check_shape(n_features, 2)
        require(len(self.members) == n_classes, "a class has no model")
