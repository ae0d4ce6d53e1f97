"""From labelled items to what training needs: groups that keep near-duplicates together."""

from dataclasses import replace

import numpy as np

from rarewood.bio.sequences.items import Items, unordered_keys
from rarewood.bio.sequences.shortcuts import shortcut_notes

_LARGE_SHARE = 0.3


def grouped(items: Items, identity: float, families: np.ndarray | None = None) -> Items:
    """Group rows by the identity clusters of their sequences, unless the user gave groups."""
    if items.groups is not None:
        return items
    families = items.families(identity) if families is None else families
    sizes = np.unique(families, return_counts=True)[1]
    alike = f"over {100 * identity:g}% identical" if identity < 1 else "identical"
    if sizes.max() > 1:
        note = (
            f"{sizes[sizes > 1].sum():,} sequences are {alike} to another; there are "
            f"{len(sizes):,} clusters, the largest of {sizes.max():,}."
        )
        if sizes.max() > _LARGE_SHARE * len(families) and identity < 1:
            note += " A cluster is held out whole; a higher --identity would split it."
        items = items.noting(note)
    groups = unordered_keys(families[items.members])
    return replace(
        items, groups=groups, group_name="pair of clusters" if items.paired else "cluster"
    )


def for_training(items: Items, identity: float, families: np.ndarray | None = None) -> Items:
    """The items in groups, and with warnings about their labels."""
    items = grouped(items, identity, families)
    return items.noting(*shortcut_notes(items))
