"""A two-layer network for large tables: fed fresh bags, kept sparse, and averaged over time."""

import itertools
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import scipy.linalg
from sklearn.neural_network import MLPClassifier

from rarewood.ensemble.bags import PLENTY_RARE, Bag, Supply, support
from rarewood.ensemble.learners import Fitted
from rarewood.ensemble.preparing import fit_preprocessor
from rarewood.predictors.layers import Layers
from rarewood.predictors.preprocessor import Prepared, Preprocessor

MAX_ROWS = 8_000_000  # shown to the network in all
_SHARED_ROWS = 3_000_000  # a shorter run affords up to three networks
_NOISY_WIDTH = 20  # on fewer inputs, networks from different starts end up alike
_PASSES = 14  # over the rare rows
_FEWEST_STEPS = 800
_BATCH, _RATE = 256, 2e-3
_CHUNK = 16 * _BATCH  # rows for each call of scikit-learn


def deep_network(bag: Bag, supply: Supply, settings: Sequence[dict[str, Any]]) -> list[Fitted]:
    """One run serves all the settings, each of which is a `length`: a share of the full run."""
    step = -(-len(bag.y) // (2 * _CHUNK))
    preprocessor = fit_preprocessor(bag.values(slice(0, None, step)), bag.n_levels, "graded")
    rng = np.random.default_rng(supply.seed)
    centres, gains = _emphasis(bag, preprocessor)
    n_rare, in_bag = supply.n_rare, support(np.bincount(bag.y))
    n_shown = _PASSES * n_rare / in_bag * min(len(bag.y), 1.5 * bag.n_classes * in_bag)
    n_chunks = np.clip(n_shown, _FEWEST_STEPS * _BATCH, MAX_ROWS) / _CHUNK
    stops = [max(1, round(setting["length"] * n_chunks)) for setting in settings]
    averaging = n_rare >= PLENTY_RARE and preprocessor.width >= _NOISY_WIDTH
    n_networks = int(np.clip(_SHARED_ROWS // n_shown, 1, 3)) if averaging else 1
    networks = [_Network(n_rare, bag.n_classes, supply.seed + k) for k in range(n_networks)]
    reached: dict[int, Layers] = {}
    for done, (X, y, weight) in enumerate(
        itertools.islice(_chunks(supply, bag, rng), max(stops)), 1
    ):
        Z = preprocessor.transform(X)
        Z -= centres
        Z *= gains
        for network in networks:
            network.learn(Z, y, weight)
        late = supply.late()
        if done in stops or late:
            layers = _side_by_side(networks, centres, gains)
            reached |= {stop: layers for stop in stops if stop >= done}
        if late:
            break
    return [Fitted(Prepared(preprocessor, reached[stop])) for stop in stops]


class _Network:
    """A network in training, and the mean of its recent weights, which is far steadier."""

    def __init__(self, n_rare: int, n_classes: int, seed: int) -> None:
        self.model = MLPClassifier(
            (64 if n_rare < 100_000 else 128, 32),
            alpha=0.03 * min(1, 20_000 / n_rare),
            batch_size=_BATCH,
            learning_rate_init=_RATE,
            shuffle=False,
            random_state=seed,
        )
        # The first layer's weights are drawn toward 0 (a lasso), the less the more data there is.
        self.shrinkage = np.float32(_RATE * _CHUNK / _BATCH * min(0.15, 12 / np.sqrt(n_rare)))
        self.classes, self.n_chunks = np.arange(n_classes), 0
        self.means: list[np.ndarray] = []  # of the three matrices, then of their biases

    def learn(self, Z: np.ndarray, y: np.ndarray, weight: np.ndarray) -> None:
        model = self.model.partial_fit(Z, y, sample_weight=weight, classes=self.classes)
        model.coefs_[0] -= np.clip(model.coefs_[0], -self.shrinkage, self.shrinkage)
        self.n_chunks += 1
        recent, latest = 4 / (self.n_chunks + 3), model.coefs_ + model.intercepts_
        pairs = zip(self.means or latest, latest, strict=True)
        self.means = [(1 - recent) * mean + recent * now for mean, now in pairs]


def _side_by_side(networks: Sequence[_Network], centres: np.ndarray, gains: np.ndarray) -> Layers:
    """One network that gives the mean of these networks' margins, and applies the emphasis."""
    firsts, seconds, lasts, *biases = zip(*(network.means for network in networks), strict=True)
    first = gains[:, None] * np.hstack(firsts)
    return Layers.of(
        [first, scipy.linalg.block_diag(*seconds), np.vstack(lasts) / len(networks)],
        [np.hstack(biases[0]) - centres @ first, np.hstack(biases[1]), np.mean(biases[2], axis=0)],
    )


def _emphasis(bag: Bag, preprocessor: Preprocessor) -> tuple[np.ndarray, np.ndarray]:
    """Each input's mean, and a gain that is larger the more its mean differs between classes."""
    sums = np.zeros((bag.n_classes, preprocessor.width))
    squares = np.zeros(preprocessor.width)
    for at in range(0, len(bag.y), _CHUNK):
        Z = preprocessor.transform(bag.values(slice(at, at + _CHUNK)))
        sums += (bag.y[at : at + _CHUNK] == np.arange(bag.n_classes)[:, None]).astype("f4") @ Z
        squares += np.einsum("ij,ij->j", Z, Z)
    centres = sums.sum(axis=0) / len(bag.y)
    spreads = np.sqrt(np.maximum(squares / len(bag.y) - centres**2, 1e-6))
    contrasts = (sums / np.bincount(bag.y)[:, None]).std(axis=0) / spreads
    gains = np.sqrt(contrasts + contrasts.mean() + 1e-9)
    return centres.astype(np.float32), (gains / np.sqrt(np.mean(gains**2))).astype(np.float32)


def _chunks(
    supply: Supply, bag: Bag, rng: np.random.Generator
) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """Shuffled chunks without end, from a fresh bag each pass if the view has more rows."""
    for draw in itertools.count(1):
        n_passes = -(-_CHUNK // len(bag.y))
        order = np.concatenate([rng.permutation(len(bag.y)) for _ in range(n_passes)])
        for at in range(0, len(order) - _CHUNK + 1, _CHUNK):
            rows = order[at : at + _CHUNK]
            yield bag.values(rows), bag.y[rows], bag.weight[rows].astype(np.float32)
        if supply.repeats and supply.counts.sum() > supply.limits.sum():
            supply.refill(bag, draw)
