"""Fitting the encoder: state predictors, out of fold by protein, and contact propensities."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import compress

import numpy as np

from rarewood.bio.proteins.chain import Chain
from rarewood.bio.proteins.encoder import N_CUTS, ContactEncoder, contact_propensity
from rarewood.bio.proteins.networks import StateNetworks, Windows, answer_windows, profile_windows
from rarewood.bio.proteins.states import ASPECTS, measure, sources
from rarewood.errors import RarewoodError
from rarewood.jobs.runner import Runner
from rarewood.predictors.layers import Layers

N_FOLDS = 3

_FIRST, _SECOND = (128, 64), (64,)  # hidden layers
_FIRST_EPOCHS, _SECOND_EPOCHS = 6, 2
_BATCH, _STEPS_A_CALL = 256, 32
_FEWEST_STEPS, _MOST_EPOCHS = 150, 20  # few residues get more epochs
_CHAINS_A_TASK = 128
_BYTES_A_RESIDUE = 1000  # at the peak of fitting one fold


def fit_encoder(chains: Sequence[Chain], runner: Runner, seed: int = 0) -> ContactEncoder:
    """Learn from chains with structures all that turns a profile into pair features."""
    keys, protein = np.unique(np.array([c.key for c in chains], np.uint64), return_inverse=True)
    if len(keys) < N_FOLDS:
        raise RarewoodError(
            f"the state predictors are fitted out of fold and need at least {N_FOLDS} different "
            f"proteins, not {len(keys)}; add chains, or take the predictors of a trained model"
        )
    tasks = [(chains[k : k + _CHAINS_A_TASK],) for k in range(0, len(chains), _CHAINS_A_TASK)]
    measures = np.concatenate(runner.map("Measuring structures", _measure, tasks))
    targets = _standardised(measures)

    fold = protein % N_FOLDS  # the rule by which the encoder finds a chain's fold again
    residue_fold = np.repeat(fold, [len(chain) for chain in chains])
    fits = [
        (list(compress(chains, fold != k)), targets[residue_fold != k], (seed, k))
        for k in range(N_FOLDS)
    ]
    task_bytes = _BYTES_A_RESIDUE * len(targets) + (64 << 20)
    networks = tuple(runner.map("Fitting state predictors", _fit_networks, fits, task_bytes))

    draft = ContactEncoder(networks, keys, np.zeros((3, N_CUTS)), contact_propensity(chains), {})
    estimates = np.concatenate(draft.estimates(chains))
    cuts = np.quantile(estimates[:, 3:], np.arange(1, N_CUTS + 1) / (N_CUTS + 1), axis=0).T
    notes = {"targets": sources(chains), "out_of_fold": state_quality(estimates, measures)}
    return replace(draft, cuts=np.ascontiguousarray(cuts), notes=notes)


def state_quality(estimates: np.ndarray, measures: np.ndarray) -> dict[str, float]:
    """The share of right secondary structures, and the other aspects' correlations."""
    known = ~np.isnan(measures[:, 0])
    estimates, measures = estimates[known], measures[known]
    right = estimates[:, :3].argmax(axis=1) == measures[:, :3].argmax(axis=1)
    agreement = (_standardised(estimates) * _standardised(measures)).mean(axis=0)[3:]
    return {"SS_accuracy": float(right.mean())} | {
        f"{name}_correlation": float(r) for name, r in zip(ASPECTS[1:], agreement, strict=True)
    }


def _measure(chains: Sequence[Chain]) -> np.ndarray:
    return np.concatenate([measure(chain) for chain in chains])


def _standardised(measures: np.ndarray) -> np.ndarray:
    if np.isnan(measures[:, 0]).all():
        raise RarewoodError("no residue has coordinates, a secondary structure and an area")
    centre, spread = np.array([f(measures, 0, np.float64) for f in (np.nanmean, np.nanstd)])
    # The three indicators share a scale, so that the largest estimate names the likeliest state.
    centre[:3], spread[:3] = 1 / 3, 0.5
    return ((measures - centre) / np.maximum(spread, 1e-6)).astype(np.float32)


def _fit_networks(
    chains: Sequence[Chain], targets: np.ndarray, seed: tuple[int, int]
) -> StateNetworks:
    """Fit both stages to `targets` (n_residues, N_MEASURES), which are NaN where unobserved."""
    rng = np.random.default_rng(seed)
    windows = profile_windows(chains)
    first = _fit(windows, targets, _FIRST, _FIRST_EPOCHS, rng)
    windows = answer_windows(chains, windows.answers(first))
    return StateNetworks(first, _fit(windows, targets, _SECOND, _SECOND_EPOCHS, rng))


def _fit(
    windows: Windows,
    targets: np.ndarray,
    hidden: tuple[int, ...],
    epochs: int,
    rng: np.random.Generator,
) -> Layers:
    """Train on a few thousand rows at a time, so that the windows are never all in memory."""
    from sklearn.neural_network import MLPRegressor

    known = np.flatnonzero(~np.isnan(targets[:, 0]))
    if not len(known):
        raise RarewoodError("too few chains have residues whose states are known")
    epochs = max(epochs, min(_FEWEST_STEPS * _BATCH // len(known), _MOST_EPOCHS))
    order = np.concatenate([rng.permutation(known) for _ in range(epochs)])
    calls = np.array_split(order, -(-len(order) // (_BATCH * _STEPS_A_CALL)))
    network = MLPRegressor(
        hidden_layer_sizes=hidden,
        alpha=50 / len(known) ** 0.5,
        batch_size=min(_BATCH, len(calls[-1])),
        learning_rate_init=2e-3,
        shuffle=False,
        random_state=int(rng.integers(2**31)),
    )
    # The mean of the later weights is better than the last, and needs no falling learning rate.
    first_kept = len(calls) * 2 // 3
    total: list = [0] * 2 * (len(hidden) + 1)
    for number, rows in enumerate(calls):
        network.partial_fit(windows.rows(rows), targets[rows])
        if number >= first_kept:
            arrays = (*network.coefs_, *network.intercepts_)
            total = [so_far + array for so_far, array in zip(total, arrays, strict=True)]
    mean = [array / (len(calls) - first_kept) for array in total]
    return Layers.of(mean[: len(hidden) + 1], mean[len(hidden) + 1 :])
