"""What a model remembers of the table that it learnt from."""

from collections.abc import Sequence

import numpy as np

from rarewood.predictors.model import Training
from rarewood.store.blocks import join, take
from rarewood.store.view import View

# Past this many rows, repeats are counted in a share of the hashes and scaled up.
_REMEMBERED_ROWS = 50_000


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
    summary = {
        "rows": view.n_rows,
        "unused_rows": view.store.n_rows - view.n_rows,
        "class_counts": [each.counts.tolist() for each in views],
        "repeated_rows": round((~is_new).sum() / share),
        "conflicting_rows": round(disputed[same].sum() / share),
        "repeats_estimated": share < 1,
        "repeats_are_copies": bool(2 * (facts["group"] == facts["content"]).sum() > len(facts)),
        "notes": list(notes),
    }
    return Training(summary, view.store.plan.binning.typical, content[is_new], limit)
