"""Move a trained model to another operating point, from its held-out curves."""

from dataclasses import replace

import numpy as np

from rarewood.errors import RarewoodError
from rarewood.predictors.model import Head, Model


def at_operating_point(
    model: Model,
    threshold: float | None = None,
    min_recall: float | None = None,
    min_precision: float | None = None,
) -> Model:
    """The model at a given threshold, at the highest one that reached a recall in validation, or
    at the lowest one that reached a precision."""
    wishes = {"threshold": threshold, "min-recall": min_recall, "min-precision": min_precision}
    wishes = {name: value for name, value in wishes.items() if value is not None}
    if not wishes:
        return model
    if len(wishes) > 1:
        raise RarewoodError(f"give only one of --{' and --'.join(wishes)}")
    ((wish, value),) = wishes.items()
    if not 0 <= value <= 1:  # type: ignore[operator]
        raise RarewoodError(f"--{wish} must lie between 0 and 1, not {value}")
    heads = tuple(
        _moved(head, label, wish, value)  # type: ignore[arg-type]
        for head, label in zip(model.heads, model.schema.targets, strict=True)
    )
    return replace(model, heads=heads)


def _moved(head: Head, label: str, wish: str, value: float) -> Head:
    n_classes = len(head.decision.calibration.offsets)
    if n_classes > 2:
        raise RarewoodError(f"--{wish} needs two classes, and {label!r} has {n_classes}")
    if wish != "threshold":
        if not head.curves:
            raise RarewoodError(f"{label!r} had too few rows to validate; use --threshold")
        (curve,) = head.curves
        # With one more false alarm: the top of a curve is often clean by luck alone.
        n_negatives = head.validation["n_rows"] - head.validation["n_positives"]
        alarms = curve.false_alarms + curve.false_alarms[-1] / n_negatives
        precision = curve.hits / (curve.hits + alarms)
        reached = np.flatnonzero((curve.tpr if wish == "min-recall" else precision) >= value)
        if not len(reached):
            raise RarewoodError(
                f"no threshold reached a precision of {value:g} for {label!r} in validation; "
                f"the best was {np.floor(precision.max() * 1000) / 1000:g}"
            )
        value = float(curve.thresholds[reached[0 if wish == "min-recall" else -1]])
    return replace(head, decision=replace(head.decision, threshold=value))
