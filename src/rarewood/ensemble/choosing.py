"""From the candidates' held-out scores to an ensemble: tune, prune, select.

Everything here is cheap, so that it can be repeated without each part of the rows in turn.
"""

from dataclasses import dataclass, replace

import numpy as np

from rarewood.ensemble.bags import balanced, support
from rarewood.ensemble.hierarchy import circulate, forward, kappa
from rarewood.ensemble.pruning import cluster_by_mistakes, cluster_by_residuals, survivors
from rarewood.ensemble.settings import PTHSSettings
from rarewood.predictors.vote import Blend, MajorityVote
from rarewood.scoring.calibration import FLOOR, fit_calibration
from rarewood.scoring.heldout import HeldOut

N_SEEDS, N_VOTES = 5, 10
_SURPRISE = 3.0
_DOUBT = 2.0  # standard errors
_CELLS = 40_000  # rows times classes on which a choice is made; commoner classes are thinned


@dataclass(frozen=True)
class Candidates:
    """Each setting of each member, scored on the same held-out rows."""

    scores: np.ndarray  # (n_candidates, n_rows, n_classes)
    owners: np.ndarray  # each candidate's member, numbered from 0
    y: np.ndarray
    share: np.ndarray
    group: np.ndarray
    classes: np.ndarray  # the table's own, where `y` is one class against the rest

    def setting(self, candidate: int) -> int:
        """A candidate's position in its member's grid."""
        return int(candidate - np.searchsorted(self.owners, self.owners[candidate]))

    def held_out(self, scores: np.ndarray) -> HeldOut:
        return HeldOut(scores, self.y, self.share, self.group)

    def thinned(self, allowed: np.ndarray | None = None) -> "Candidates":
        """The `allowed` rows, or enough of them to choose on."""
        rows = np.flatnonzero((self.share > 0) & (True if allowed is None else allowed))
        y, n_classes = self.y[rows], self.scores.shape[2]
        # Calibrating takes time as the rows times the square of the classes.
        most = max(_CELLS // n_classes**2, np.clip(2**27 // n_classes**3, 3, 50))
        steps = np.maximum(-(-np.bincount(y) // most), 1)
        rows = np.concatenate([rows[y == c][::step] for c, step in enumerate(steps)])
        share = self.share[rows] * steps[self.y[rows]]
        facts = (self.y[rows], share, self.group[rows], self.classes[rows])
        return Candidates(self.scores[:, rows], self.owners, *facts)


@dataclass(frozen=True)
class Choice:
    """Arrays over the members, and how the seated ones are joined."""

    tuned: np.ndarray  # each member's best candidate
    losses: np.ndarray  # (n_members, n_rows): weighted, so that a row of it adds up to its loss
    clusters: np.ndarray
    survives: np.ndarray
    votes: np.ndarray
    joiner: Blend | MajorityVote  # of the seated members, without their models

    @property
    def seated(self) -> np.ndarray:
        return np.flatnonzero(self.votes)

    def scores(self, candidates: Candidates) -> np.ndarray:
        columns = self.tuned[self.seated]
        return self.joiner.join(lambda m: candidates.scores[columns[m]].astype(np.float64))


def choose(candidates: Candidates, settings: PTHSSettings, balance: float, seed: int) -> Choice:
    weight = balanced(candidates.y, candidates.share, balance)
    weight /= weight.sum()
    if settings.voting == "hard":
        return _by_accuracy(candidates, weight, settings, np.random.default_rng(seed))
    return _by_likelihood(candidates, weight, settings)


def behind(losses: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Which members' losses exceed the best one's by more than chance would explain.

    The spread of the rows' differences misses the rare row that would have cost the leader dearly
    had it been drawn, so one such row is allowed for.
    """
    gaps = losses - losses[losses.sum(axis=1).argmin()]
    unseen = _SURPRISE / support(np.bincount(y))
    return gaps.sum(axis=1) > _DOUBT * np.sqrt(np.sum(gaps**2, axis=1)) + unseen


def _tune(owners: np.ndarray, losses: np.ndarray) -> np.ndarray:
    best = np.array(survivors(owners, losses.sum(axis=1).round(9)))
    return best[np.argsort(owners[best])]


def _by_accuracy(
    candidates: Candidates, weight: np.ndarray, settings: PTHSSettings, rng: np.random.Generator
) -> Choice:
    """The published procedure, on which rows each member gets right."""
    wrong = candidates.scores.argmax(axis=2) != candidates.y
    tuned = _tune(candidates.owners, wrong * weight)
    wrong, scores = wrong[tuned], candidates.scores[tuned].astype(np.float64)
    errors = (wrong @ weight).round(9)
    clusters = cluster_by_mistakes(wrong, settings.n_clusters, rng)
    ranked = survivors(clusters, errors)

    def accuracy(voters: list[int]) -> float:
        shares = MajorityVote((), np.ones(len(voters))).join(lambda m: scores[voters[m]])
        return float(weight @ (shares.argmax(axis=1) == candidates.y))

    chosen = _unsearched(settings, ranked, len(tuned)) or circulate(
        ranked, accuracy, lambda voters: kappa(~wrong[voters], weight)
    )
    votes = np.bincount(chosen, minlength=len(tuned))
    survives = np.isin(np.arange(len(tuned)), ranked)
    joiner = MajorityVote((), votes[votes > 0].astype(np.float64))
    return Choice(tuned, wrong * weight, clusters, survives, votes, joiner)


def _by_likelihood(candidates: Candidates, weight: np.ndarray, settings: PTHSSettings) -> Choice:
    """The default, on the log loss of calibrated scores. Unlike a count of mistakes it moves with
    every row, which twenty rare rows can support."""
    rows = replace(candidates, share=weight)
    fits = [fit_calibration(rows.held_out(scores)) for scores in rows.scores]
    slopes, offsets = np.array([f.slope for f in fits]), np.array([f.offsets for f in fits])
    # (n_candidates, n_classes, n_rows), measured from the true class's margin
    margins = np.log(rows.scores + np.float32(FLOOR)).transpose(0, 2, 1).astype("f4", order="C")
    margins *= slopes[:, None, None]
    margins += offsets[:, :, None]
    margins -= margins[:, rows.y, np.arange(len(rows.y))][:, None]

    def surprise(stack: np.ndarray) -> np.ndarray:
        return np.log(np.exp(np.minimum(stack, 50)).sum(axis=1))

    losses = surprise(margins) * weight
    tuned = _tune(rows.owners, losses)
    margins, losses = margins[tuned], losses[tuned]
    totals = losses.sum(axis=1)
    residuals = np.exp(-surprise(margins)) * np.sqrt(weight)
    clusters = cluster_by_residuals(residuals, settings.n_clusters, int(totals.argmin()))
    ranked = survivors(clusters, totals)
    seeds = [m for m in ranked[:N_SEEDS] if not behind(losses, rows.y)[m]]
    chosen = _unsearched(settings, ranked, len(tuned)) or forward(
        ranked, seeds, margins, lambda stack: surprise(stack) @ weight, N_VOTES
    )
    votes = np.bincount(chosen, minlength=len(tuned))
    seats, parts = tuned[votes > 0], votes[votes > 0] / votes.sum()
    joiner = Blend((), parts * slopes[seats], parts @ offsets[seats], FLOOR)
    return Choice(tuned, losses, clusters, np.isin(np.arange(len(tuned)), ranked), votes, joiner)


def _unsearched(settings: PTHSSettings, ranked: list[int], n_members: int) -> list[int]:
    """The voters under a `selection` that needs no search; else none."""
    return {"best": ranked[:1], "all": list(range(n_members))}.get(settings.selection, [])
