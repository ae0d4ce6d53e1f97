"""What a model remembers of the table that it learnt from."""

from collections.abc import Sequence

import numpy as np

from rarewood.predictors.model import REMEMBERED_GROUPS, Training, group_hashes
from rarewood.store.blocks import join, take
from rarewood.store.view import View

# Past this many rows, repeats are counted in a share of the hashes and scaled up.
_REMEMBERED_ROWS = 50_000
_RUN_ROWS = 1 << 19


def summarise(view: View, notes: Sequence[str] = ()) -> Training:
    """Counts of the view's rows, with those that repeat another and those whose labels conflict."""
    views = [view.target(k) for k in range(len(view.schema.targets))]
    view = max(views, key=lambda each: each.n_rows)
    share = min(1.0, _REMEMBERED_ROWS / view.n_rows)
    limit = min(int(share * 2.0**64), 2**64 - 1)
    facts = join([take(each, each["content"] <= np.uint64(limit)) for each in view.facts()])
    order = np.argsort(facts["content"])
    content, y = facts["content"][order], facts["y"][order]
    is_new = np.append(True, content[1:] != content[:-1])[: len(content)]
    same = np.cumsum(is_new) - 1
    disputed = np.zeros(is_new.sum(), bool)
    disputed[same[1:][~is_new[1:] & (y[1:] != y[:-1]).any(axis=1)]] = True
    apart = ~is_new & (facts["group"] != facts["content"])[order]
    by_chance = view.store.plan.related and view.schema.group is None
    summary = {
        "rows": view.n_rows,
        "unused_rows": view.store.n_rows - view.n_rows,
        "class_counts": [each.counts.tolist() for each in views],
        "repeated_rows": round((~is_new).sum() / share),
        "repeats_held_out_apart": round(apart.sum() / share * by_chance),
        "conflicting_rows": round(disputed[same].sum() / share),
        "repeats_estimated": share < 1,
        "repeats_are_copies": bool(2 * (facts["group"] == facts["content"]).sum() > len(facts)),
        "notes": [*notes, *view.store.notes],
    }
    groups = None if view.schema.group is None else _least_group_hashes(view)
    return Training(summary, view.store.plan.binning.typical, content[is_new], limit, groups)


def _least_group_hashes(view: View) -> np.ndarray:
    least = np.empty(0, np.uint64)
    for facts in view.facts():
        for at in range(0, len(facts), _RUN_ROWS):
            hashes = np.sort(np.append(least, group_hashes(facts["group"][at : at + _RUN_ROWS])))
            least = hashes[np.append(True, hashes[1:] != hashes[:-1])][:REMEMBERED_GROUPS]
    return least
