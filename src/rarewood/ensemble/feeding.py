"""Handing a bag to LightGBM. Imported late, as LightGBM is slow to load."""

from typing import Any

import lightgbm
import numpy as np

from rarewood.ensemble.bags import Bag
from rarewood.predictors.boosted import Boosted
from rarewood.predictors.preprocessor import BLOCK_CELLS


class _Runs(lightgbm.Sequence):
    """A bag that is read a few rows at a time, so that it is never whole as floats."""

    def __init__(self, bag: Bag) -> None:
        self.bag = bag
        self.batch_size = max(1, BLOCK_CELLS // bag.n_features)

    def __len__(self) -> int:
        return len(self.bag.y)

    def __getitem__(self, which: Any) -> np.ndarray:
        if isinstance(which, slice):
            return self.bag.values(which)
        return self.bag.values([which])[0].astype(np.float64)

    def margins(self, model: Boosted) -> np.ndarray:
        starts = range(0, len(self), self.batch_size)
        runs = [model.margins(self[at : at + self.batch_size]) for at in starts]
        return np.squeeze(np.concatenate(runs))


class _Dataset(lightgbm.Dataset):
    def get_params(self) -> dict[str, Any]:
        # The original leaves out `num_threads` and `verbose`, so that a sequence would be binned
        # on every core and with warnings on standard output.
        return dict(self.params or {})


def start_booster(bag: Bag, parameters: dict[str, Any], before: Boosted | None) -> lightgbm.Booster:
    """A booster without trees, whose rows start from the margins that `before` gives them."""
    runs = _Runs(bag)
    rows = _Dataset(
        bag.rows if isinstance(bag.rows, np.ndarray) else runs,
        bag.y,
        weight=bag.weight,
        init_score=None if before is None else runs.margins(before),
        categorical_feature=np.flatnonzero(bag.n_levels).tolist(),
        params=parameters,
    )
    return lightgbm.Booster(parameters, rows)
