"""The report's plots, as SVG text."""

import io
from collections.abc import Callable, Sequence
from typing import Any

import matplotlib
import numpy as np
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler

from rarewood.errors import printable
from rarewood.predictors.decision import Curve
from rarewood.report.results import Judged

# Okabe and Ito's colours, which people with any common colour blindness can tell apart.
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
_GUIDE: dict[str, Any] = {"color": "#999999", "linewidth": 0.8, "linestyle": "--"}
_STYLE: dict[Any, Any] = {
    "svg.fonttype": "none",
    "svg.hashsalt": "rarewood",
    "text.parse_math": False,  # a class may be called "$5$"
    "text.usetex": False,
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.prop_cycle": cycler(color=_COLOURS),
}

Curves = Sequence[tuple[str, Curve]]


def plots(label: Judged) -> list[tuple[str, str, str]]:
    """The title, caption and picture of each plot. Of many classes, the commonest are drawn."""
    names = [label.classes[label.positive]] if len(label.classes) == 2 else label.classes
    curves = [
        (printable(name)[:30], curve)
        for name, curve in zip(names, label.curves, strict=False)
        if curve.hits[-1] > 0 and curve.false_alarms[-1] > 0
    ]
    curves = sorted(curves, key=lambda each: -each[1].hits[-1])[: len(_COLOURS)]
    kinds = _KINDS if len(label.classes) == 2 else _KINDS[:3]
    return [(title, caption, _svg(draw, curves, label)) for title, caption, draw in kinds if curves]


def _svg(draw: Callable[[Any, Curves, Judged], None], curves: Curves, label: Judged) -> str:
    with matplotlib.rc_context(_STYLE):
        figure = Figure(figsize=(4.2, 3.3))
        axes = figure.add_axes((0.15, 0.15, 0.81, 0.82))
        draw(axes, curves, label)
        if len(label.classes) > 2:
            axes.legend(axes.lines[: len(curves)], [name for name, _ in curves], frameon=False)
        figure.savefig(text := io.StringIO(), format="svg", metadata=dict.fromkeys(_METADATA))
    return text.getvalue()[text.getvalue().index("<svg") :]


def _mark(axes: Any, label: Judged, x: float | None, y: float | None) -> None:
    if len(label.classes) == 2 and x is not None and y is not None:
        axes.plot(x, y, "o", color=_COLOURS[1])


def _roc(axes: Any, curves: Curves, label: Judged) -> None:
    for _, curve in curves:
        axes.plot(np.append(0, 1 - curve.tnr), np.append(0, curve.tpr))
    axes.plot([0, 1], [0, 1], **_GUIDE)
    _mark(axes, label, 1 - label.figures["tnr"], label.figures["tpr"])
    axes.set(xlabel="False positive rate (1 - TNR)", ylabel="True positive rate")


def _precision_recall(axes: Any, curves: Curves, label: Judged) -> None:
    for _, curve in curves:
        axes.step(np.append(0, curve.tpr), np.append(curve.precision[0], curve.precision))
    if len(label.classes) == 2:
        axes.axhline(curves[0][1].precision[-1], **_GUIDE)
    _mark(axes, label, label.figures["tpr"], label.figures["precision"])
    axes.set(xlabel="Recall (TPR)", ylabel="Precision", ylim=(-0.03, 1.03))


def _calibration(axes: Any, curves: Curves, label: Judged) -> None:
    """Bins hold equal shares of the class's rows, so that none rests on a handful."""
    top = 0.0
    for _, curve in curves:
        ends = np.unique([*np.searchsorted(curve.tpr, np.arange(1, 8) / 8), len(curve.hits) - 1])
        rows, hits, expected = (
            np.diff(sums[ends], prepend=0)
            for sums in (curve.hits + curve.false_alarms, curve.hits, curve.expected)
        )
        axes.plot(expected / rows, hits / rows, "o-", markersize=4)
        top = max(top, (expected / rows).max(), (hits / rows).max())
    axes.plot([0, top], [0, top], **_GUIDE)
    axes.set(xlabel="Predicted probability", ylabel="Observed frequency")


def _rates(axes: Any, curves: Curves, label: Judged) -> None:
    curve = curves[0][1]
    shown = curve.thresholds > 0
    rates = {"TPR": curve.tpr, "TNR": curve.tnr, "TPR x TNR": curve.tpr * curve.tnr}
    for name, values in rates.items():
        axes.plot(curve.thresholds[shown], values[shown], label=name)
    if label.threshold:
        axes.axvline(label.threshold, **_GUIDE)
    axes.set(xlabel="Threshold", xscale="log" if shown.any() else "linear", ylim=(-0.03, 1.03))
    axes.xaxis.set_major_formatter("{x:g}")
    axes.xaxis.set_minor_formatter("")
    axes.legend(frameon=False)


_METADATA = ("Creator", "Date", "Format", "Type")
_KINDS = (
    ("ROC curve", "The dashed line is chance; a dot marks the model's threshold.", _roc),
    (
        "Precision and recall",
        "How many of the calls are real, as more are made.",
        _precision_recall,
    ),
    ("Calibration", "On the dashed line, probabilities mean what they say.", _calibration),
    ("Rates by threshold", "What another threshold would find, and what it would cost.", _rates),
)
