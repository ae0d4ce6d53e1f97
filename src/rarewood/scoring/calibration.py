"""Fit the map from held-out scores to probabilities at the real class frequencies."""

import numpy as np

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
    shares = np.add(held_out.scores.T, FLOOR, order="C", dtype=np.float64)
    logs = np.log(shares)
    totals = held_out.totals
    # In units of one row of the rarest class, which is what limits the evidence.
    rarest = np.argmin(np.where(totals > 0, totals, np.inf))
    weight = held_out.weight * (held_out.counts[rarest] / totals[rarest])
    seen = np.bincount(held_out.y, weight, len(totals))
    centre = np.append(np.log((seen + 0.1) / (shares @ weight)), 1.0)
    # All that the likelihood needs of the labels.
    seen = np.append(seen, weight @ logs[held_out.y, np.arange(len(weight))])
    pull = np.append(np.full(len(totals), _OFFSET_PULL), _SLOPE_PULL)
    point = centre if start is None else np.append(start.offsets, start.slope)
    best, step, lowest = point, np.zeros(len(pull)), np.inf
    for _ in range(60):
        loss, gradient, hessian = _normaliser(logs, weight, point)
        loss += pull @ (point - centre) ** 2 / 2 - seen @ point
        gradient += pull * (point - centre) - seen
        hessian += np.diag(pull)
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


def _normaliser(
    logs: np.ndarray, weight: np.ndarray, point: np.ndarray
) -> tuple[float, np.ndarray, np.ndarray]:
    """The weighted sum of the softmax's log denominators, with its gradient and Hessian.

    `logs` is (n_classes, n_rows), and `point` holds the offsets, then the slope.
    """
    terms = np.empty((len(point), len(weight)))  # each row's own gradient
    p = np.multiply(logs, point[-1], out=terms[:-1])
    p += point[:-1, None]
    p -= (top := p.max(axis=0))
    p /= (total := np.exp(p, out=p).sum(axis=0))
    moments = p * logs
    moments.sum(axis=0, out=terms[-1])
    gradient, mixed = terms @ weight, moments @ weight
    hessian = np.diag(gradient)
    hessian[-1, :-1] = hessian[:-1, -1] = mixed
    hessian[-1, -1] = (np.multiply(moments, logs, out=moments) @ weight).sum()
    return weight @ (np.log(total) + top), gradient, hessian - (terms * weight) @ terms.T
