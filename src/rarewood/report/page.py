"""A result as one self-contained web page. The template escapes all of the user's text."""

import html
import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from rarewood import __version__
from rarewood.outputs import atomic
from rarewood.report import text
from rarewood.report.plots import plots
from rarewood.report.results import GLOSSARY, Judged, Result

_MOST_FEATURES = 40
_MOST_PLOTTED_LABELS = 6
_MOST_CLASSES_IN_A_MATRIX = 25


@dataclass(frozen=True)
class Page:
    html: str = field(repr=False)

    def save(self, path: str | os.PathLike[str]) -> None:
        with atomic(path) as scratch:
            scratch.write_text(self.html, encoding="utf-8", errors="backslashreplace")

    def _repr_html_(self) -> str:
        # In a frame of its own, so that the page's styles and the notebook's do not mix.
        style = "width:100%;height:900px;border:0"
        return f'<iframe sandbox style="{style}" srcdoc="{html.escape(self.html)}"></iframe>'


def result_page(result: Result) -> Page:
    """The page of `train`, `cv` or `evaluate`."""
    several = len(result.labels) > 1
    facts = [*text.what_was_read(result)]
    if not several:
        facts += text.how_it_was_built(result.labels[0].details)
    return _render(
        title=result.title,
        scheme=result.scheme,
        facts=facts,
        overview=text.label_rows(result) if several else [],
        micro_f1=result.overall.get("micro_f1"),
        labels=[_label(each, k < _MOST_PLOTTED_LABELS) for k, each in enumerate(result.labels)],
        tables=result.tables,
        features=_features(result.schema.names, result.importances),
    )


def ranking_page(
    title: str, names: Sequence[str], weights: np.ndarray, chosen: np.ndarray, facts: Sequence[str]
) -> Page:
    """The page of `rank`; `chosen` is a mask of the features that were kept."""
    return _render(title=title, facts=facts, features=_features(names, weights, chosen))


def _render(**context: Any) -> Page:
    environment = Environment(
        loader=PackageLoader("rarewood.report", "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(number=text.number, interval=text.interval, glossary=GLOSSARY)
    absent: dict[str, Any] = {
        "scheme": "",
        "overview": [],
        "micro_f1": None,
        "labels": [],
        "tables": {},
    }
    return Page(environment.get_template("page.html").render(absent | context, version=__version__))


def _label(label: Judged, plotted: bool) -> dict[str, Any]:
    small = len(label.classes) <= _MOST_CLASSES_IN_A_MATRIX
    matrix = np.array(label.figures.get("confusion", ()) if small else ())
    counted = len(matrix) and np.allclose(matrix.sum(axis=1), label.figures["class_counts"])
    return vars(label) | {
        "plots": plots(label) if plotted else [],
        "members": text.member_rows(label.details),
        "confusion": [[_amount(each, bool(counted)) for each in row] for row in matrix],
        "weighted": not counted,
    }


def _amount(value: float, whole: bool) -> str:
    return f"{value:,.0f}" if whole or value >= 100 else f"{value:.3g}"


def _features(
    names: Sequence[str], weights: np.ndarray | None, chosen: np.ndarray | None = None
) -> dict[str, Any] | None:
    if weights is None or not weights.any():
        return None
    low = min(weights.min(), 0)
    lengths = 100 * (weights - low) / ((weights.max() - low) or 1)
    rows = [
        (names[j], weights[j], lengths[j], chosen is None or chosen[j])
        for j in np.argsort(-weights, kind="stable")[:_MOST_FEATURES]
    ]
    return {"rows": rows, "total": len(names)}
