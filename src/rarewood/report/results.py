"""One shape for what `train`, `cv` and `evaluate` find."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from rarewood.predictors.decision import Curve
from rarewood.predictors.model import Model
from rarewood.scoring.metrics import RANKING_METRICS, RATES
from rarewood.scoring.outcomes import Outcomes
from rarewood.tables.schema import Schema

FIGURES = (*RATES, *RANKING_METRICS)

# For each metric: its name for people, and what it means.
GLOSSARY = {
    "tpr_tnr": ("TPR x TNR", "the product of the two rates below; 0.25 is chance"),
    "tpr": ("TPR (recall)", "the share of positives that are found"),
    "tnr": ("TNR", "the share of negatives that are left alone"),
    "auc": ("AUC", "the chance that a positive outranks a negative; 0.5 is chance"),
    "average_precision": ("Average precision", "the area under the precision-recall curve"),
    "precision": ("Precision", "the share of predicted positives that are real"),
    "f1": ("F1", "the harmonic mean of precision and recall"),
    "mcc": ("MCC", "the correlation of predictions and labels; 0 is chance"),
    "accuracy": ("Accuracy", "the share of rows predicted right; it flatters if a class is rare"),
    "balanced_accuracy": ("Balanced accuracy", "the mean recall of the classes"),
}


@dataclass(frozen=True)
class Judged:
    """How well one label column is predicted."""

    label: str
    classes: tuple[Any, ...]
    positive: int
    figures: dict[str, Any]  # as `Outcomes.figures`, or with a `reason` for having none
    curves: tuple[Curve, ...] = ()
    threshold: float | None = None
    details: dict[str, Any] = field(default_factory=dict)

    def as_json(self) -> dict[str, Any]:
        about: dict[str, Any] = {
            "label": self.label,
            "classes": list(self.classes),
            "threshold": self.threshold,
        }
        if len(self.classes) == 2:
            about["positive"] = self.classes[self.positive]
        return self.figures | about


@dataclass(frozen=True)
class Result:
    title: str
    scheme: str  # how the rows were held out
    schema: Schema
    labels: tuple[Judged, ...]
    summary: dict[str, Any]  # of the rows that were read, as `Training.summary`
    importances: np.ndarray | None = None
    extra: dict[str, Any] = field(default_factory=dict)  # further keys of the JSON
    tables: dict[str, list[dict[str, Any]]] = field(default_factory=dict)  # to show, by heading

    @classmethod
    def of_model(cls, model: Model) -> "Result":
        """What the model found out about itself in training."""
        labels = tuple(
            Judged(
                name, classes, head.decision.positive, head.validation, head.curves,
                head.decision.threshold, head.details,
            )
            for name, classes, head in zip(
                model.schema.targets, model.schema.classes, model.heads, strict=True
            )
        )  # fmt: skip
        scheme = next((j.figures["scheme"] for j in labels if "reason" not in j.figures), "")
        extra = {"method": model.method, "parameters": model.parameters}
        title = f"Model ({model.method})"
        return cls(
            title, scheme, model.schema, labels, model.training.summary, model.importances, extra
        )

    @property
    def overall(self) -> dict[str, Any]:
        """The one label's figures; for several, their means and the F1 of all their decisions."""
        if len(self.labels) == 1:
            return self.labels[0].as_json()
        figures = [label.figures for label in self.labels]
        known = {name: [f[name] for f in figures if f.get(name) is not None] for name in FIGURES}
        means = {name: float(np.mean(values)) if values else None for name, values in known.items()}
        pooled = np.zeros((2, 2))
        for label in self.labels:
            matrix = np.array(label.figures.get("confusion", np.zeros((2, 2))))
            pooled += matrix if label.positive else matrix[::-1, ::-1]
        (tn, fp), (fn, tp) = pooled
        micro = float(RATES["f1"](tp, fp, fn, tn))
        return means | {"micro_f1": micro, "labels": [label.as_json() for label in self.labels]}

    def as_json(self) -> dict[str, Any]:
        return self.overall | {"scheme": self.scheme, "data": self.summary} | self.extra


def judge(
    schema: Schema, outcomes: Sequence[Outcomes], thresholds: Any = None
) -> tuple[Judged, ...]:
    """The figures and curves of each label column."""
    judged = []
    for k, found in enumerate(outcomes):
        has_rows = found.counts.any()
        figures: dict[str, Any] = (
            found.figures() if has_rows else {"reason": "no row has this label"}
        )
        if has_rows and len(rare := np.flatnonzero(~found.judged & (found.counts > 0))):
            figures["unvalidated_classes"] = [schema.classes[k][c] for c in rare]
        curves, threshold = found.curves() if has_rows else (), thresholds and thresholds[k]
        judged.append(
            Judged(schema.targets[k], schema.classes[k], found.positive, figures, curves, threshold)
        )
    return tuple(judged)
