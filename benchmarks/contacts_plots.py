"""Draw the plots of docs/benchmarks/contacts.md from the results under --work."""

import json
from pathlib import Path

from contacts_common import parser
from matplotlib.figure import Figure

from rarewood.bio.proteins.precision import DIVISORS, RANGES

BLUE, ORANGE, GREEN, GREY = "#0072b2", "#d55e00", "#009e73", "#777777"
METHODS = {
    "pths": ("Default (PTHS)", BLUE),
    "rosefw": ("ROSEFW-RF", ORANGE),
    "lightgbm": ("LightGBM", GREY),
}


def ratios(axes, rows):
    for width, at_a_node, colour in ((631, 11, ORANGE), (90, 8, GREEN), (90, 25, BLUE)):
        own = {row["key"][0]: row for row in rows if row["key"][1:] == [64, width, at_a_node]}
        x = sorted(own)
        label = f"{width} features, {at_a_node} a node"
        axes.plot(x, [own[k]["vote"] for k in x], "o-", color=colour, label=label)
        axes.plot(x, [own[k]["paper"] for k in x], "x:", color=colour)
    axes.plot([], [], "x:", color=GREY, label="The paper, on its own data")
    axes.set(title="Oversampling ratio, 64 partitions", xlabel="ROS %", ylabel="TPR x TNR by vote")


def times(axes, rows):
    x = [row["partitions"] for row in rows]
    for name, label, colour in (("all", "631 features", ORANGE), ("chosen", "DEFW's 90", GREEN)):
        axes.semilogx(x, [row[name] for row in rows], "o-", color=colour, label=label)
    axes.set_xticks(x, map(str, x))
    axes.minorticks_off()
    axes.set(
        title="Time to grow 192 trees", xlabel="Partitions", ylabel="CPU seconds", ylim=(0, None)
    )


def slices(axes, rows):
    for fitness, colour in (("fast", GREEN), ("literal", BLUE)):
        own = [(row["selection"][1], row["best"]) for row in rows if row["selection"][0] == fitness]
        axes.semilogx(
            *zip(*own, strict=True), "o-", color=colour, label=f"{fitness.capitalize()} DEFW"
        )
    for row, label, colour in zip(rows, ("All 631", "A random 90"), (ORANGE, GREY), strict=False):
        axes.axhline(row["best"], color=colour, linestyle="--", label=label)
    axes.set(
        title="Choosing 90 features", xlabel="Slices", ylabel="TPR x TNR at the best threshold"
    )


def samplings(axes, rows):
    names = [f"{row['sampling']}, {row['partitions']}" for row in rows]
    axes.plot([row["vote"] for row in rows], names, "o", color=ORANGE, label="By vote")
    axes.plot([row["best"] for row in rows], names, "D", color=BLUE, label="At the best threshold")
    axes.invert_yaxis()
    axes.set(title="Resampling, and partitions", xlabel="TPR x TNR")


def precisions(figure, runs):
    for axes, span in zip(figure.subplots(1, 3, sharey=True), RANGES, strict=True):
        for k, (method, figures) in enumerate(runs.items()):
            x = [place + 0.27 * (k - 1) for place in range(len(DIVISORS))]
            heights = [100 * figures[f"{span}_{top}"] for top in DIVISORS]
            label, colour = METHODS[method]
            axes.bar(x, heights, 0.25, color=colour, label=label)
        axes.set_xticks(range(len(DIVISORS)), ["Top L", "Top L/2", "Top L/5"])
        axes.set_title(f"{span.capitalize()} range")
    figure.axes[0].set_ylabel("Precision, %")
    figure.axes[-1].legend(frameon=False)


def main():
    made = parser(__doc__)
    made.add_argument("--out", type=Path, default=Path("docs/benchmarks"))
    arguments = made.parse_args()
    found = {path.stem: json.loads(path.read_text()) for path in arguments.work.glob("*.json")}

    figure = Figure(figsize=(10, 7), layout="constrained")
    panels = zip((ratios, times, slices, samplings), found["paper"].values(), strict=True)
    for axes, (draw, rows) in zip(figure.subplots(2, 2).flat, panels, strict=True):
        draw(axes, rows)
        axes.grid(alpha=0.3)
        axes.legend(frameon=False)
    figure.savefig(arguments.out / "contacts-paper.png", dpi=100)

    figure = Figure(figsize=(10, 3.2), layout="constrained")
    precisions(figure, {method: found[method] for method in METHODS if method in found})
    figure.savefig(arguments.out / "contacts-precision.png", dpi=100)


if __name__ == "__main__":
    main()
