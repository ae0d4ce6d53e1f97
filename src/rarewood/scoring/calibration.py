"""Fit the map from held-out scores to probabilities at the real class frequencies."""

import numpy as np

from rarewood.jit import kernel
from rarewood.predictors.decision import Calibration
from rarewood.scoring.heldout import HeldOut

FLOOR = 0.005
# The slope stays positive, so that calibration never reorders the rows.
_LEAST_SLOPE = 0.02
# Weak pulls toward the starting point, in rows' worth: they matter only for a handful of rows.
_SLOPE_PULL, _OFFSET_PULL = 0.5, 0.02


def prior_calibration(boost: np.ndarray) -> Calibration:
    """With no held-out scores: undo the factors by which training raised the classes' weights."""
    return Calibration(1.0, np.log(boost.max() / boost), FLOOR)


def fit_calibration(held_out: HeldOut, start: Calibration | None = None) -> Calibration:
    """Maximum likelihood by Newton's method, from `start` if a nearby solution is known."""
    logs = np.log(np.ascontiguousarray(held_out.scores, np.float64) + FLOOR)
    totals = held_out.totals
    # In units of one row of the rarest class, which is what limits the evidence.
    rarest = np.argmin(np.where(totals > 0, totals, np.inf))
    weight = held_out.weight * (held_out.counts[rarest] / totals[rarest])
    frequencies = np.log(np.bincount(held_out.y, weight, len(totals)) + 0.1)
    centre = np.append(frequencies - np.log(weight @ np.exp(logs)), 1.0)
    pull = np.append(np.full(len(totals), _OFFSET_PULL), _SLOPE_PULL)
    point = centre if start is None else np.append(start.offsets, start.slope)
    y = np.asarray(held_out.y, np.int64)
    gradient, hessian = np.empty(len(pull)), np.empty((len(pull), len(pull)))
    best, step, lowest = point, np.zeros(len(pull)), np.inf
    for _ in range(60):
        loss = _likelihood(logs, y, weight, point, centre, pull, gradient, hessian)
        if not loss <= lowest:
            step /= 2
        else:
            best, lowest = point, loss
            step[:] = -np.linalg.solve(hessian, gradient)
            if point[-1] + step[-1] < _LEAST_SLOPE:
                step[-1] = _LEAST_SLOPE - point[-1]
                rest = gradient[:-1] + hessian[:-1, -1] * step[-1]
                step[:-1] = -np.linalg.solve(hessian[:-1, :-1], rest)
        point = best + step
        if abs(gradient @ step) < 0.5:  # what this last step leaves is of the order of its square
            break
    return Calibration(float(point[-1]), point[:-1].copy(), FLOOR)


@kernel
def _likelihood(
    logs: np.ndarray,
    y: np.ndarray,
    weight: np.ndarray,
    point: np.ndarray,
    centre: np.ndarray,
    pull: np.ndarray,
    gradient: np.ndarray,
    hessian: np.ndarray,
) -> float:
    """The loss at `point` (the offsets, then the slope), with its derivatives."""
    n = logs.shape[1]
    loss, p = 0.0, np.empty(n)
    for a in range(n + 1):
        loss += pull[a] * (point[a] - centre[a]) ** 2 / 2
        gradient[a] = pull[a] * (point[a] - centre[a])
        for b in range(n + 1):
            hessian[a, b] = pull[a] * (a == b)
    for i in range(len(y)):
        top, total, mean, w = -np.inf, 0.0, 0.0, weight[i]
        for a in range(n):
            p[a] = point[n] * logs[i, a] + point[a]
            top = max(top, p[a])
        loss += w * (top - p[y[i]])
        for a in range(n):
            p[a] = np.exp(p[a] - top) if p[a] < top else 1.0
            total += p[a]
        loss += w * np.log(total)
        for a in range(n):
            p[a] /= total
            mean += p[a] * logs[i, a]
        gradient[y[i]] -= w
        gradient[n] += w * (mean - logs[i, y[i]])
        for a in range(n):
            mass, spread = w * p[a], logs[i, a] - mean
            gradient[a] += mass
            hessian[a, a] += mass
            hessian[n, a] += mass * spread
            hessian[n, n] += mass * spread * spread
            for b in range(a + 1):
                hessian[a, b] -= mass * p[b]
    for a in range(n + 1):
        for b in range(a):
            hessian[b, a] = hessian[a, b]
    return loss
