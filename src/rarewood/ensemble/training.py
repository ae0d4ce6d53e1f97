"""PTHS from end to end: split, run the contest, choose, refit, and validate the whole of it."""

import math
import warnings
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from rarewood.ensemble.bags import Supply
from rarewood.ensemble.choosing import Candidates
from rarewood.ensemble.contest import Contest
from rarewood.ensemble.leaderboard import blank_row, leaderboard
from rarewood.ensemble.multilabel import Draft
from rarewood.ensemble.pool import Shape
from rarewood.ensemble.settings import PTHSSettings
from rarewood.ensemble.splits import Scheme, choose_features, plan_scheme
from rarewood.ensemble.timing import part_of
from rarewood.errors import RarewoodError
from rarewood.jobs.runner import Runner
from rarewood.predictors.model import Constant, Head
from rarewood.predictors.scorer import Scorer
from rarewood.predictors.vote import Blend, MajorityVote, OneAgainstRest, against_rest
from rarewood.scoring.calibration import FLOOR
from rarewood.scoring.metrics import Goal
from rarewood.scoring.validation import Rescore, conclude
from rarewood.store.view import View

_UNTESTED_MEMBERS = 3
_FEWEST_ROWS = 3  # held out, in each of two classes, for members to be compared


@dataclass(frozen=True)
class Ensemble:
    """The result of one contest."""

    scorer: Scorer
    details: dict[str, Any]
    importances: np.ndarray | None
    candidates: Candidates | None = None
    rescore: Rescore | None = None  # the held-out scores, given the rows that may choose
    words: str = "none"  # how they were held out


def train_ensemble(
    view: View, settings: PTHSSettings, goal: Goal, runner: Runner, deadline: float = math.inf
) -> Head:
    """The model of the view's target. `deadline` is a time as from `time.time`.

    One label of several, tuned for F1, gives a `Draft`, which `share_threshold` completes.
    """
    balance = settings.balance(goal.metric)
    scheme = plan_scheme(view, settings, goal.metric)
    views = [split.training for split in scheme.splits] + [view] * (
        scheme.refit or not scheme.splits
    )
    n_kept = settings.n_kept(view.n_rows, view.n_features)
    columns = choose_features(views, n_kept, settings, balance, runner)
    transformed = settings.multiclass == "one_vs_rest" and view.n_classes > 2
    problems: list[Any] = list(range(view.n_classes)) if transformed else [None]
    ensembles = []
    # The trials' own filter is set here first, so that it is lifted when they are done.
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        for k, against in enumerate(problems):
            own = part_of(deadline, len(problems) - k)
            whole = Supply(view, view.n_rows, balance, None, against, deadline=own)
            contest = Contest(whole, _shape(whole, n_kept), scheme, columns, settings, runner)
            ensembles.append(_hold(contest, replace(goal, positive=1) if transformed else goal))
    result = _against_rest(ensembles, view) if transformed else ensembles[0]
    details = {"metric": goal.metric, "n_features": n_kept}
    finish = partial(
        conclude,
        view,
        result.scorer,
        scheme=result.words,
        boost=np.maximum(view.totals / view.totals.sum(), 1e-9) ** -balance,
        details=details | result.details,
        importances=result.importances,
    )
    candidates, rescore = result.candidates, result.rescore
    if candidates is None or rescore is None:
        return finish(None, goal)
    held_out = candidates.held_out(rescore(np.ones(len(candidates.y), bool)))
    # Each cross-fit's scores are remembered, so that a draft need not hold every candidate's.
    seen: dict[bytes, np.ndarray] = {}
    head = finish(
        held_out, goal, rescore=lambda rows: seen.setdefault(rows.tobytes(), rescore(rows))
    )
    if len(view.schema.targets) == 1 or (goal.metric, goal.threshold) != ("f1", "auto") or not seen:
        return head
    again = partial(finish, held_out, rescore=lambda rows: seen[rows.tobytes()])
    return Draft.of(head, lambda threshold: again(replace(goal, threshold=threshold)))


def _shape(whole: Supply, n_features: int) -> Shape:
    counts = whole.counts
    n_levels = np.sort(whole.view.schema.n_levels)[-n_features:]
    width = np.sum(n_levels == 0) + min(n_levels.sum(), max(2000, 6 * n_features))
    return Shape(counts[counts > 0], whole.balance, n_features, int(width))


def _hold(contest: Contest, goal: Goal) -> Ensemble:
    if np.count_nonzero(contest.whole.counts) < 2:  # a class that this view does not have
        return Ensemble(Constant(np.array([1.0, 0.0])), {"leaderboard": []}, None)
    labels = [contest.whole.labels(split.rows.y) for split in contest.scheme.splits]
    if not labels or np.sum(np.bincount(np.concatenate(labels)) >= _FEWEST_ROWS) < 2:
        return _untested(contest)
    contest.validate()
    running, candidates = contest.running, contest.candidates()
    choice = contest.choose(candidates.thinned())
    settings = [candidates.setting(column) for column in choice.tuned[choice.seated]]
    models: Any = contest.finish([running[m] for m in choice.seated], settings)

    def rescore(allowed: np.ndarray) -> np.ndarray:
        own = choice if allowed.all() else contest.choose(candidates.thinned(allowed))
        return own.scores(candidates)

    # If no seated member measures importances, those of the best that does will serve.
    others = [running[m].trials[0] for m in np.argsort(choice.losses.sum(axis=1))]
    importances = _importances(models, choice.votes[choice.seated])
    if importances is None:
        importances = _importances(others, 1e-3 ** np.arange(len(others)))
    return Ensemble(
        replace(choice.joiner, members=tuple(model.scorer for model in models)),
        leaderboard(contest, candidates, choice, goal),
        importances,
        candidates,
        rescore,
        contest.scheme.words(len(running[0].trials), contest.refitted),
    )


def _untested(contest: Contest) -> Ensemble:
    """Too few rows to compare members on: the first few, at middle settings, count equally."""
    entries = contest.running[:_UNTESTED_MEMBERS]
    contest.scheme = Scheme((), True, 0)
    fits = contest.finish(entries, [len(entry.member.grid) // 3 for entry in entries])
    models = [model for model in fits if model]
    if not models:
        raise RarewoodError("no member of the pool could be trained on so few rows")
    rows = []
    for entry in contest.entries:
        rows.append(blank_row(entry) | {"reason": entry.dropped or "not run: too few rows"})
        if any(entry is each and fit for each, fit in zip(entries, fits, strict=True)):
            reason = "kept untested: too few rows to compare members"
            rows[-1] |= {"weight": 1 / len(models), "kept": True, "reason": reason}
    members, ones = tuple(model.scorer for model in models), np.ones(len(models))
    scorer: Scorer = MajorityVote(members, ones)
    if contest.settings.voting == "soft":
        scorer = Blend(members, ones / len(ones), np.zeros(len(contest.whole.counts)), FLOOR)
    details = {"leaderboard": rows, "score": None, "kappa": None}
    return Ensemble(scorer, details, _importances(models, ones))


def _importances(models: Any, weights: np.ndarray) -> np.ndarray | None:
    parts = [
        weight * model.importances / model.importances.sum()
        for model, weight in zip(models, weights, strict=True)
        if model.importances is not None and model.importances.any()
    ]
    return np.sum(parts, axis=0) / np.sum(parts) if parts else None


def _against_rest(ensembles: list[Ensemble], view: View) -> Ensemble:
    """Join one ensemble for each class. A class too rare to validate scores 0 on held-out rows."""
    classes = view.schema.classes[view.column]
    rows = [
        {"class": label} | row
        for label, ensemble in zip(classes, ensembles, strict=True)
        for row in ensemble.details["leaderboard"]
    ]
    scorer = OneAgainstRest(tuple(ensemble.scorer for ensemble in ensembles))
    details = {"leaderboard": rows, "score": None, "kappa": None}
    joined = Ensemble(scorer, details, _importances(ensembles, np.ones(len(ensembles))))
    tested = [(each.candidates, each.words) for each in ensembles if each.candidates]
    if not tested:
        return joined
    # Under a time limit, the classes may have got through different numbers of splits.
    shortest, words = min(tested, key=lambda pair: len(pair[0].y))
    n_rows = len(shortest.y)

    def positives(ensemble: Ensemble, allowed: np.ndarray) -> np.ndarray:
        if not (ensemble.candidates and ensemble.rescore):
            return np.zeros(n_rows)
        unseen = np.isin(ensemble.candidates.group, shortest.group[~allowed])
        return ensemble.rescore(~unseen)[:n_rows, 1]

    return replace(
        joined,
        words=words,
        candidates=replace(shortest, y=shortest.classes),
        rescore=lambda allowed: against_rest(positives(each, allowed) for each in ensembles),
    )
