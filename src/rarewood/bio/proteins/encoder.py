"""What a contact model holds besides its classifier: the way from a profile to pair features."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from rarewood.bio.profiles import UNKNOWN, residue_codes
from rarewood.bio.proteins.chain import MIN_SEPARATION, Chain
from rarewood.bio.proteins.features import Residues
from rarewood.bio.proteins.networks import StateNetworks, by_chain
from rarewood.bio.proteins.states import STATES
from rarewood.plain import Plain, require, require_array

N_CUTS = len(STATES[1]) - 1
_N_CODES = UNKNOWN + 1
_PRIOR_CONTACTS = 10  # a pair of amino acids starts with this many contacts at the overall rate


@dataclass(frozen=True)
class ContactEncoder(Plain, kind="contact-encoder"):
    """State predictors and contact propensities.

    Protein number k of `keys` was hidden from `networks[k % len(networks)]` and always gets its
    states from there, so no table ever shows a state that was learned from the same structure.
    Any other protein gets the mean of all the networks.
    """

    networks: tuple[StateNetworks, ...]
    keys: np.ndarray  # uint64, sorted: the `Chain.key` of each training protein
    cuts: np.ndarray  # float64 (3, N_CUTS): the estimates at which CN, RCH and SA change state
    propensity: np.ndarray  # float32 (21, 21)
    notes: dict[str, Any]  # where the targets came from, and how well they are predicted

    def fold(self, chain: Chain) -> int | None:
        """The fold of a training protein; None for a new one."""
        key = np.uint64(chain.key)
        k = int(np.searchsorted(self.keys, key))
        return k % len(self.networks) if k < len(self.keys) and self.keys[k] == key else None

    def estimates(self, chains: Sequence[Chain]) -> list[np.ndarray]:
        """Each chain's predicted aspects (L, N_MEASURES), before they are cut into states."""
        folds = [self.fold(chain) for chain in chains]
        found: list[list[np.ndarray]] = [[] for _ in chains]
        for k, networks in enumerate(self.networks):
            unseen = [c for c, fold in enumerate(folds) if fold in (k, None)]
            for start in range(0, len(unseen), 64):
                some = [chains[c] for c in unseen[start : start + 64]]
                answers = by_chain(some, networks.estimate(some))
                for c, values in zip(unseen[start:], answers, strict=False):
                    found[c].append(values)
        return [np.mean(values, axis=0) for values in found]

    def residues(self, chains: Sequence[Chain]) -> list[Residues]:
        """All that each chain's features need. Nothing here looks at a structure."""
        return [
            Residues(residue_codes(c.sequence), c.profile, self._states(c, each), self.propensity)
            for c, each in zip(chains, self.estimates(chains), strict=True)
        ]

    def _states(self, chain: Chain, estimates: np.ndarray) -> np.ndarray:
        ss: Any = estimates[:, :3].argmax(axis=1)
        if chain.psipred is not None:
            ss = [STATES[0].index(letter) for letter in chain.psipred]
        return np.array([ss, *map(np.searchsorted, self.cuts, estimates[:, 3:].T)], np.uint8)

    def check(self) -> None:
        require(len(self.networks) > 0, "no state predictors")
        require(all(isinstance(n, StateNetworks) for n in self.networks), "bad state predictors")
        require_array(self.keys, "the training proteins", np.uint64, None)
        require_array(self.cuts, "the states' limits", np.float64, len(STATES) - 1, N_CUTS)
        require_array(self.propensity, "the propensities", np.float32, _N_CODES, _N_CODES)
        require(isinstance(self.notes, dict), "bad notes on the state predictors")


def contact_propensity(chains: Sequence[Chain]) -> np.ndarray:
    """ln(contact rate of each pair of amino acids / overall rate); 0 for unknown residues."""
    contacts, pairs = np.zeros((2, _N_CODES, _N_CODES))
    for chain in chains:
        codes, observed = residue_codes(chain.sequence), chain.observed
        i, j = chain.contacts()
        np.add.at(contacts, (codes[i], codes[j]), 1)
        kinds = np.zeros((len(chain), _N_CODES))
        kinds[observed, codes[observed]] = 1
        pairs += kinds.cumsum(axis=0)[:-MIN_SEPARATION].T @ kinds[MIN_SEPARATION:]
    contacts, pairs = contacts + contacts.T, pairs + pairs.T
    expected = pairs * contacts.sum() / max(pairs.sum(), 1)
    propensity = np.log((contacts + _PRIOR_CONTACTS) / (expected + _PRIOR_CONTACTS))
    propensity[UNKNOWN] = propensity[:, UNKNOWN] = 0
    return propensity.astype(np.float32)
