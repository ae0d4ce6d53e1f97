"""The account of a contest, as JSON data: how each member did, and why it was kept or dropped."""

from typing import Any

import numpy as np

from rarewood.ensemble.bags import balanced
from rarewood.ensemble.choosing import Candidates, Choice
from rarewood.ensemble.contest import Contest, Entry
from rarewood.ensemble.hierarchy import kappa
from rarewood.scoring.decide import fit_decision
from rarewood.scoring.heldout import HeldOut
from rarewood.scoring.metrics import Goal, score


def _judge(held_out: HeldOut, goal: Goal) -> tuple[float | None, np.ndarray]:
    """The metric and the predictions at the scores' own best threshold."""
    decision = fit_decision(held_out, goal)
    probabilities = decision.calibration.probabilities(held_out.scores)
    predicted = decision.choose(probabilities)
    value = score(goal.metric, held_out.y, probabilities, predicted, held_out.weight, goal.positive)
    return (value if np.isfinite(value) else None), predicted


def blank_row(entry: Entry) -> dict[str, Any]:
    unknown = dict.fromkeys(("setting", "n_rows", "score", "loss", "cluster", "diversity"))
    name = {"member": entry.member.name, "family": entry.member.family}
    return name | unknown | {"weight": 0.0, "kept": False, "reason": entry.dropped}


def leaderboard(
    contest: Contest, candidates: Candidates, choice: Choice, goal: Goal
) -> dict[str, Any]:
    """Members are listed best first, then those that were raced out or never ran."""
    running, losses = contest.running, choice.losses.sum(axis=1)
    weight = balanced(candidates.y, candidates.share, contest.whole.balance)
    weight /= weight.sum()
    joint_score, joint = _judge(candidates.held_out(choice.scores(candidates)), goal)
    rows, right = [], []
    for m in np.argsort(losses, kind="stable"):
        entry, column = running[m], choice.tuned[m]
        value, predicted = _judge(candidates.held_out(candidates.scores[column]), goal)
        right += [predicted == candidates.y] * bool(choice.votes[m])
        rows.append(blank_row(entry) | {
            "setting": entry.member.grid[candidates.setting(column)],
            "n_rows": entry.n_rows,
            "score": value,
            "loss": float(losses[m]),
            "cluster": int(choice.clusters[m]) + 1,
            "diversity": float(weight @ (predicted != joint)),
            "weight": float(choice.votes[m] / choice.votes.sum()),
            "kept": bool(choice.votes[m]),
            "reason": _reason(running, choice, m),
        })  # fmt: skip
    for entry in sorted(contest.entries, key=lambda entry: entry.last_seen is None):
        if entry.dropped:
            rows.append(blank_row(entry))
        if entry.last_seen:
            setting, held_out = entry.last_seen
            value = _judge(held_out, goal)[0]
            rows[-1] |= {"setting": setting, "n_rows": entry.n_rows, "score": value}
    agreement = kappa(np.array(right), weight) if len(right) > 1 else None
    return {"leaderboard": rows, "score": joint_score, "kappa": agreement}


def _reason(running: list[Entry], choice: Choice, m: int) -> str:
    losses = choice.losses.sum(axis=1)
    if choice.votes[m]:
        leads = m == choice.seated[losses[choice.seated].argmin()]
        return "kept: the best member" if leads else "kept: complements the best member"
    if choice.survives[m]:
        return "dropped: the ensemble is no better with it"
    (winner,) = np.flatnonzero(choice.survives & (choice.clusters == choice.clusters[m]))
    return f"pruned: errs like {running[winner].member.name}, which does better"
