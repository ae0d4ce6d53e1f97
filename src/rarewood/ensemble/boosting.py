"""LightGBM as a member: sized by the data, carried from bag to bag, and stopped by a deadline."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from rarewood.ensemble.bags import Bag, Supply, support
from rarewood.ensemble.freezing import freeze_lightgbm
from rarewood.ensemble.learners import Fitted
from rarewood.predictors.boosted import Boosted
from rarewood.predictors.trees import Trees

MAX_BAGS = 10
_ROUNDS_A_BAG = 120  # fewer would not repay the reading and binning of a new bag


@dataclass(frozen=True)
class Style:
    """A kind of boosting, by its parameters on a small table."""

    leaves: int
    rate: float
    features: float  # a tree may use this many times the square root of their number
    penalty: float


def boosting(
    bag: Bag, supply: Supply, settings: Sequence[dict[str, Any]], style: Style
) -> list[Fitted]:
    """One run serves all the settings, each of which is a `length`: a share of the full run.

    When a bag cannot hold all the rare rows, each stretch of rounds starts from the margins that
    the trees so far give to a fresh bag. So only one bag is in memory, and many are learnt from.
    """
    from rarewood.ensemble.feeding import start_booster

    n_bags = int(np.clip(supply.n_rare / support(supply.limits) + 0.5, 1, MAX_BAGS))
    parameters, n_rounds = _parameters(bag, supply, style, n_bags)
    rounds_a_bag = max(_ROUNDS_A_BAG, -(-n_rounds // n_bags)) if n_bags > 1 else n_rounds
    stops = [max(1, round(setting["length"] * n_bags * rounds_a_bag)) for setting in settings]
    model, gains = None, np.zeros(bag.n_features)
    for draw, start in enumerate(range(0, max(stops), rounds_a_bag)):
        if draw:
            if supply.late():
                break
            supply.refill(bag, draw)
        booster = start_booster(bag, parameters | {"seed": supply.seed + draw}, model)
        for _ in range(min(rounds_a_bag, max(stops) - start)):
            booster.update()
            if supply.late():
                break
        stretch = freeze_lightgbm(booster)
        gains += booster.feature_importance("gain")
        del booster
        if model is not None:
            stretch = Boosted(tuple(map(Trees.join, zip(model.parts, stretch.parts, strict=True))))
        model = stretch
    assert model is not None
    return [
        Fitted(Boosted(tuple(replace(p, roots=p.roots[:stop]) for p in model.parts)), gains)
        for stop in stops
    ]


def _parameters(bag: Bag, supply: Supply, style: Style, n_bags: int) -> tuple[dict[str, Any], int]:
    """LightGBM's parameters and the number of rounds. More rare rows bear more and larger trees."""
    n_rows, n_features = len(bag.y), bag.n_features
    in_bag = max(1.0, support(np.bincount(bag.y)) / 500)
    n_rounds = min(120 * (in_bag * n_bags) ** 0.45, 600)
    rate = style.rate * max(in_bag**-0.12, 0.65)
    if supply.final and n_rounds * n_rows * n_features * bag.n_classes < 1 << 27:
        n_rounds, rate = 2 * n_rounds, rate / 2  # smoother, for a negligible cost
    leaves = style.leaves * (in_bag * n_bags) ** 0.27 if style.leaves > 2 else 2
    smallest = int(min(5 * in_bag**0.8, max(1, n_rows // 10)))
    parameters = {
        "objective": "binary" if bag.n_classes == 2 else "multiclass",
        "num_class": 1 if bag.n_classes == 2 else bag.n_classes,
        "learning_rate": rate,
        "num_leaves": int(min(leaves, 127)),
        "feature_fraction": float(np.clip(style.features / n_features**0.5, 0.05, 0.8)),
        "min_data_in_leaf": smallest,
        "min_data_per_group": smallest,
        "lambda_l2": style.penalty * in_bag**0.8,
        "max_bin": 255 if n_features <= 32 else 63 if n_rows * n_features < 1 << 24 else 31,
        "min_data_in_bin": 1,
        "bin_construct_sample_cnt": max(2000, min(50_000, (1 << 21) // n_features)),
        "force_col_wise": True,  # left to itself, LightGBM chooses by timing both ways
        "deterministic": True,
        "num_threads": 1,
        "verbose": -1,
    }
    return parameters, round(n_rounds)
