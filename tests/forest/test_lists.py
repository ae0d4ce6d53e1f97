"""Lists of a column's unusual cells give the very trees that reading each row gives."""

import numpy as np
import pandas as pd
import pytest
from samples import flattened, view_of

from rarewood.forest import growing, lists
from rarewood.forest.growing import ForestSettings, grow_forest
from rarewood.jobs.runner import Runner


def thin_table(rng, n_rows, n_classes):
    """Columns that are mostly 0, mostly 5, mostly missing, mostly one level, full and constant."""
    values, rare = rng.normal(size=(n_rows, 70)).round(1), rng.random((n_rows, 70)) < 0.015
    y = np.minimum(rare[:, ::4].sum(axis=1) + (rng.random(n_rows) < 0.03), n_classes - 1)
    usual = np.repeat([0, 5, np.nan, 0], [30, 15, 15, 10])
    frame = pd.DataFrame(np.where(rare, values, usual)).add_prefix("f")
    for name in frame.columns[60:]:
        frame[name] = np.array(list("mabz"))[np.ceil(frame[name].abs().clip(0, 3)).astype(int)]
    return frame.assign(full=values[:, 0], same=1.0), y


@pytest.mark.parametrize(
    ("n_classes", "settings", "features", "slack"),
    [
        (2, {"sampling": "none"}, None, 2),
        (2, {"sampling": "under", "criterion": "entropy"}, None, 2),
        (4, {"sampling": "over", "max_features": None}, None, 2),
        (3, {"n_partitions": 3}, np.arange(1, 72, 2), 2),
        (2, {}, None, 0.5),  # room for only some of the lists
    ],
)
def test_lists_change_no_tree(n_classes, settings, features, slack, monkeypatch):
    rng, made = np.random.default_rng(n_classes), []
    view = view_of(*thin_table(rng, 5000, n_classes), weights=rng.uniform(0.5, 2, 5000))

    def make_lists(binning, numbers, bins, positions):
        made.append(own := lists.make_lists(binning, numbers, bins, positions))
        held = sum(each.nbytes for each in (own.positions, own.cells, own.marks, own.column))
        assert held <= lists.lists_bytes(binning, numbers, len(positions), len(bins))
        return own

    def grown():
        made.clear()
        forest = grow_forest(view, ForestSettings(6, **settings), Runner(1), features)
        return flattened(forest.trees), forest.importances.tolist()

    monkeypatch.setattr(growing, "make_lists", make_lists)
    monkeypatch.setattr(lists, "_SLACK", slack)
    with_lists = grown()
    assert all(0.3 < np.mean(own.lengths < 5000) <= 1 and own.fewest_rows < 100 for own in made)
    assert not any(own.marks.any() or own.column.any() for own in made)
    monkeypatch.setattr(lists, "_FEWEST_LISTED", 1)
    assert grown() == with_lists
    assert not any(len(own.cells) for own in made)
