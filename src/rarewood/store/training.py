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
    share = min(1.0, _REMEMBERED_ROWS / view.n_rows)
    limit = min(int(share * 2.0**64), 2**64 - 1)
    facts = join([take(each, each["content"] <= np.uint64(limit)) for each in view.facts()])
    order = np.argsort(facts["content"])
    content, y = facts["content"][order], facts["y"][order]
    is_new = np.append(True, content[1:] != content[:-1])[: len(content)]
    same = np.cumsum(is_new) - 1
    disputed = np.zeros(is_new.sum(), bool)
    disputed[same[1:][~is_new[1:] & (y[1:] != y[:-1]).any(axis=1)]] = True
    # Where rows repeat by necessity they are not hashed by content, and nothing can be said.
    tracked = view.store.plan.repeats_are_copies
    summary = {
        "rows": view.n_rows,
        "unused_rows": view.store.n_rows - view.n_rows,
        "class_counts": [view.target(k).counts.tolist() for k in range(len(view.schema.targets))],
        "repeated_rows": round((~is_new).sum() / share) if tracked else None,
        "conflicting_rows": round(disputed[same].sum() / share) if tracked else None,
        "repeats_estimated": share < 1,
        "notes": list(notes),
    }
    hashes = content[is_new] if tracked else content[:0]
    return Training(summary, view.store.plan.binning.typical, hashes, limit)
