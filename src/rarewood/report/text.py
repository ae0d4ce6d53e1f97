"""Results for a terminal. Each function returns plain lines; users' text is never markup."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from rarewood.errors import printable
from rarewood.report.results import GLOSSARY, Result

_MOST_LISTED = 30
_CHANCE_REPEATS = (
    "{:,} of those are so common that they were taken for chance, and held out apart; "
    "if they are copies, name their source with --group"
)
_KNOWN_GROUPS = (
    "at least {:,} of these rows have a group that training had too, which may flatter the figures"
)


def columns(rows: Sequence[Sequence[Any]]) -> Iterator[str]:
    """Rows of cells, aligned and indented."""
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        yield "  " + "  ".join(map(str.ljust, row, widths)).rstrip()


def number(value: float | None) -> str:
    return "-" if value is None else f"{value:.3f}"


def interval(figures: dict[str, Any], name: str) -> str:
    limits = figures.get("intervals", {}).get(name)
    return f"{limits[0]:.3f} to {limits[1]:.3f}" if limits else ""


def result_lines(result: Result) -> Iterator[str]:
    yield from map(printable, what_was_read(result))
    for label in result.labels[:1] if len(result.labels) == 1 else ():
        yield from map(printable, how_it_was_built(label.details))
    if result.importances is not None and result.importances.any():
        strongest = np.argsort(-result.importances, kind="stable")[:5]
        shown = (f"{result.schema.names[j]} ({result.importances[j]:.2f})" for j in strongest)
        yield printable(f"Strongest features: {', '.join(shown)}")
    if len(result.labels) > 1:
        yield ""
        yield from _multi_label(result)
    else:
        yield from _leaderboard(result.labels[0].details)
        yield ""
        yield from figure_lines(result.labels[0].figures, f"{result.title}, {result.scheme}")
        if result.labels[0].threshold is not None:
            yield f"Threshold: {result.labels[0].threshold:.4g}"
        if unseen := result.labels[0].figures.get("unseen"):
            yield ""
            if "reason" in unseen:
                yield f"No score on {unseen['scheme']}: {unseen['reason']}"
            else:
                yield from figure_lines(unseen, f"On {unseen['n_rows']:,} {unseen['scheme']}")
    for heading, rows in result.tables.items():
        yield from ("", f"{heading}:", *_titled(rows))


def figure_lines(figures: dict[str, Any], title: str) -> Iterator[str]:
    if "reason" in figures:
        yield printable(f"No held-out score: {figures['reason']}")
        return
    yield printable(f"{title}:")
    rows = [
        (words, number(figures[name]), interval(figures, name))
        for name, (words, _) in GLOSSARY.items()
    ]
    yield from columns([("", "", "95% interval"), *rows])
    if rare := figures.get("unvalidated_classes"):
        yield printable(f"Trained on, but too rare to validate: {', '.join(map(str, rare))}")


def what_was_read(result: Result) -> Iterator[str]:
    """Sentences about the rows and columns, and about anything that could flatter the scores."""
    schema, summary, first = result.schema, result.summary, result.labels[0]
    nominal = f" ({len(schema.nominal):,} nominal)" if schema.nominal else ""
    groups = f", grouped by {schema.group}" if schema.group else ""
    weights = f", weighted by {schema.weight}" if schema.weight else ""
    yield f"{summary['rows']:,} rows, {len(schema.names):,} features{nominal}{groups}{weights}"
    if len(result.labels) > 1:
        yield f"Labels: {_listed(schema.targets)}"
    else:
        counts = zip(first.classes, summary["class_counts"][0], strict=True)
        yield f"Label: {first.label} ({_listed([f'{label}: {n:,}' for label, n in counts])})"
        if len(first.classes) == 2:
            yield f"Positive class: {first.classes[first.positive]}"
    about = "about " if summary.get("repeats_estimated") else ""
    for key, sentence in (
        ("unused_rows", "{:,} rows have no label or no weight, and were left out"),
        ("repeated_rows", about + "{:,} rows repeat another row's features"),
        ("repeats_held_out_apart", about + _CHANCE_REPEATS),
        ("conflicting_rows", about + "{:,} rows have the same features but conflicting labels"),
        ("rows_seen_in_training", about + "{:,} of these rows were in the training data"),
        ("rows_of_training_groups", _KNOWN_GROUPS),
    ):
        if summary.get(key):
            yield f"Note: {sentence.format(summary[key])}"
    yield from (f"Note: {note}" for note in summary["notes"])


def _listed(items: Sequence[str]) -> str:
    rest = f" and {len(items) - _MOST_LISTED:,} more" if len(items) > _MOST_LISTED else ""
    return ", ".join(items[:_MOST_LISTED]) + rest


def how_it_was_built(details: dict[str, Any]) -> Iterator[str]:
    if selection := details.get("selection"):
        yield f"DEFW kept {len(selection['features']):,} features"
    if "n_trees" in details:
        yield f"Forest: {details['n_trees']:,} trees on {details['n_partitions']:,} partition(s)"


def member_rows(details: dict[str, Any]) -> list[dict[str, Any]]:
    """The leaderboard's cells, by column title. Members left out for one reason share a row."""
    rows: list[dict[str, Any]] = []
    unused: dict[str, list[str]] = {}
    for entry in details.get("leaderboard", ()):
        if entry["reason"].startswith("not run") and "class" not in entry:
            unused.setdefault(entry["reason"], []).append(entry["member"])
            continue
        rows.append(
            ({"Class": entry["class"]} if "class" in entry else {})
            | {
                "Member": entry["member"],
                "Score": number(entry["score"]),
                "Loss": number(entry["loss"]),
                "Cluster": entry["cluster"] or "-",
                "Diversity": number(entry["diversity"]),
                "Weight": f"{entry['weight']:.2f}" if entry["kept"] else "-",
                "Outcome": entry["reason"],
            }
        )
    blank = dict.fromkeys(rows[0] if rows else (), "")
    return rows + [
        blank | {"Member": f"({len(names)} more)", "Outcome": f"{reason} ({', '.join(names)})"}
        for reason, names in unused.items()
    ]


def _leaderboard(details: dict[str, Any]) -> Iterator[str]:
    if rows := member_rows(details):
        yield ""
        yield f"Members, by held-out {details['metric']} at each one's own best threshold:"
        yield from _titled(rows)


def label_rows(result: Result) -> list[dict[str, Any]]:
    """The cells of a multi-label result, by column title."""

    def row(name: str, figures: dict[str, Any]) -> dict[str, Any]:
        shown = {GLOSSARY[key][0]: number(figures.get(key)) for key in ("tpr_tnr", "auc", "f1")}
        return {"Label": name, "Positives": figures.get("n_positives", "")} | shown

    return [*(row(each.label, each.figures) for each in result.labels), row("Mean", result.overall)]


def _multi_label(result: Result) -> Iterator[str]:
    yield printable(f"{result.title}, {result.scheme}:")
    yield from _titled(label_rows(result))
    yield f"Micro-F1: {result.overall['micro_f1']:.3f}"


def _titled(rows: list[dict[str, Any]]) -> Iterator[str]:
    return columns([list(rows[0]), *(list(row.values()) for row in rows)])


def table_lines(description: dict[str, Any]) -> Iterator[str]:
    """The view of `describe_table`."""
    features = description["features"]
    yield f"{description['rows']:,} rows, {len(features):,} features"
    for label in description["labels"][:_MOST_LISTED]:
        counts = zip(label["classes"], label["counts"], strict=True)
        shown = [f"{name}: {n:,} ({n / description['rows']:.1%})" for name, n in counts]
        yield printable(f"Label: {label['label']} ({_listed(shown)})")
    for role in ("id", "group", "weight"):
        if description[role]:
            yield printable(f"{role.capitalize()} column: {description[role]}")
    yield from (printable(f"Note: {note}") for note in description["notes"])
    yield ""
    rows = [("Feature", "Type", "Missing", "Values")]
    for column in features[:_MOST_LISTED]:
        if "levels" in column:
            values = f"{column['levels']:,} levels: {', '.join(column['commonest'])}"
        elif "mean" in column:
            values = f"{column['min']:g} to {column['max']:g}, mean {column['mean']:.4g}"
        else:
            values = ""
        rows.append((column["name"], column["type"], f"{column['missing']:,}", values))
    yield from columns(rows)
    if len(features) > _MOST_LISTED:
        yield f"  and {len(features) - _MOST_LISTED:,} more; --json lists them all"
