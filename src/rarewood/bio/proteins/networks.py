"""Predicting a residue's structural aspects from the profile around it.

A first network reads a window of the profile. A second reads a wider window of the first one's
answers, which smooths them and lets it see the periods of helices and strands.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from rarewood.bio.profiles import BACKGROUND, NATS_PER_SCORE, UNKNOWN, residue_codes
from rarewood.bio.proteins.chain import Chain
from rarewood.bio.proteins.states import N_MEASURES
from rarewood.plain import Plain, require
from rarewood.predictors.layers import Layers

PROFILE_WING, ANSWER_WING = 7, 12
_STRETCHES = (8, 24, 72)  # lengths of the stretches on either side whose means are inputs


@dataclass(frozen=True)
class Windows:
    """A network's input for the residues of many chains, without a copy for each window."""

    track: np.ndarray  # float32 (rows, channels): the chains, with `wing` rows of zeros around each
    centres: np.ndarray  # each residue's row of `track`
    own: np.ndarray  # float32 (n_residues, n): the inputs that have no window
    wing: int

    @classmethod
    def of(cls, pieces: Sequence[tuple[np.ndarray, np.ndarray]], wing: int) -> "Windows":
        """Join each chain's (channels to window, other inputs)."""
        lengths = [len(channels) for channels, _ in pieces]
        centres = np.arange(sum(lengths)) + wing * np.repeat(np.arange(len(pieces)) + 1, lengths)
        track = np.zeros((centres[-1] + 1 + wing, pieces[0][0].shape[1] + 1), np.float32)
        track[centres, :-1] = np.concatenate([channels for channels, _ in pieces], dtype="f4")
        track[centres, -1] = 1  # tells a residue from the padding
        return cls(track, centres, np.concatenate([own for _, own in pieces], dtype="f4"), wing)

    def rows(self, residues: np.ndarray) -> np.ndarray:
        """The inputs of these residues, float32 (n, n_inputs)."""
        around = self.centres[residues, None] + np.arange(-self.wing, self.wing + 1)
        return np.hstack(
            [self.track.take(around, axis=0).reshape(len(around), -1), self.own[residues]]
        )

    def answers(self, network: Layers) -> np.ndarray:
        """The network's outputs for every residue."""
        blocks = np.array_split(np.arange(len(self.centres)), len(self.centres) // 2048 + 1)
        return np.concatenate([network.outputs(self.rows(block)) for block in blocks])


def profile_windows(chains: Sequence[Chain]) -> Windows:
    """The first network's input."""
    return Windows.of([_profile_inputs(c.sequence, c.profile) for c in chains], PROFILE_WING)


def answer_windows(chains: Sequence[Chain], answers: np.ndarray) -> Windows:
    """The second network's input, from the first one's answers for all the chains' residues."""
    return Windows.of([_answer_inputs(each) for each in by_chain(chains, answers)], ANSWER_WING)


def by_chain(chains: Sequence[Chain], values: np.ndarray) -> list[np.ndarray]:
    """Cut rows that run through the residues of all the chains."""
    return np.split(values, np.cumsum([len(chain) for chain in chains])[:-1])


def _profile_inputs(sequence: str, profile: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    # Programs differ most in how far below zero they score what they never saw. Going back to
    # frequencies removes that, so that one model serves profiles of any source.
    frequencies = BACKGROUND * np.exp(NATS_PER_SCORE * np.clip(profile, -30, 30))
    frequencies /= frequencies.sum(axis=1, keepdims=True)
    channels = (np.sqrt(frequencies) - np.sqrt(BACKGROUND)) * 5
    information = (frequencies * np.log(frequencies / BACKGROUND)).sum(axis=1, keepdims=True)
    channels = np.hstack([channels, information - information.mean()])
    own = np.hstack([
        np.eye(UNKNOWN + 1)[residue_codes(sequence), :UNKNOWN],
        np.tile(channels.mean(axis=0) * 3, (len(sequence), 1)),
        _place(len(sequence)),
    ])  # fmt: skip
    return channels, own


def _answer_inputs(answers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    whole = np.tile(answers.mean(axis=0), (len(answers), 1))
    return answers, np.hstack([*_stretch_means(answers), whole, _place(len(answers))])


def _stretch_means(values: np.ndarray) -> Iterator[np.ndarray]:
    at = np.arange(len(values))
    total = np.vstack([np.zeros(values.shape[1]), values.cumsum(axis=0)])
    for size in _STRETCHES:
        yield (total[at] - total[np.maximum(at - size, 0)]) / size
        yield (total[np.minimum(at + 1 + size, len(values))] - total[at + 1]) / size


def _place(length: int) -> np.ndarray:
    """The chain's length and each residue's distance from either end, on logarithmic scales."""
    at = np.arange(length)
    return np.log(
        np.column_stack([np.full(length, length / 150), (at + 1) / 50, (length - at) / 50])
    )


@dataclass(frozen=True)
class StateNetworks(Plain, kind="state-networks"):
    """The two networks. Their outputs estimate the columns of `states.measure`, standardised."""

    first: Layers
    second: Layers

    def estimate(self, chains: Sequence[Chain]) -> np.ndarray:
        """Estimates (n_residues, N_MEASURES) for the residues of all the chains."""
        answers = profile_windows(chains).answers(self.first)
        return answer_windows(chains, answers).answers(self.second)

    def check(self) -> None:
        probe = [Chain("", "A" * 10, np.zeros((10, UNKNOWN), np.float32))]
        require(self.estimate(probe).shape == (10, N_MEASURES), "bad state network")
