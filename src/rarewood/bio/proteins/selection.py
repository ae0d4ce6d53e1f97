"""Choosing proteins as the ECBDL'14 data set did, and splitting them into training and test."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from rarewood.bio.identity import cluster, representatives
from rarewood.bio.profiles import UNKNOWN, residue_codes
from rarewood.bio.proteins.chain import Chain, peptide_bonds
from rarewood.bio.sequences.letters import Sequences
from rarewood.errors import RarewoodError


@dataclass(frozen=True)
class Rules:
    """The defaults are the paper's."""

    resolution: float = 2.0  # keep structures sharper than this; infinity keeps any, or none
    identity: float = 0.3  # no two kept proteins are more identical than this
    long_from: int = 250  # of the chains with this many residues or more,
    long_share: float = 0.2  # this share is kept
    test_share: float = 0.1

    def __post_init__(self) -> None:
        for name, share in (("long", self.long_share), ("test", self.test_share)):
            if not 0 <= share <= 1:
                raise RarewoodError(f"the share of {name} chains lies between 0 and 1, not {share}")


@dataclass(frozen=True)
class Selection:
    kept: list[Chain]  # in their first order, each with its `split`
    dropped: dict[str, list[str]]  # the names of the other chains, by cause


def select(chains: Sequence[Chain], rules: Rules, seed: int = 0) -> Selection:
    """Apply the rules in the paper's order. The result does not depend on the chains' order."""
    dropped: dict[str, list[str]] = {}

    def sift(some: list[Chain], causes: Sequence[str | None]) -> list[Chain]:
        for chain, cause in zip(some, causes, strict=True):
            if cause:
                dropped.setdefault(cause, []).append(chain.id)
        return [chain for chain, cause in zip(some, causes, strict=True) if not cause]

    kept = sift(list(chains), [flaw(chain, rules.resolution) for chain in chains])
    # Of similar proteins, the sharpest structure stays.
    kept.sort(key=lambda chain: (chain.resolution or np.inf, chain.id))
    stand_ins = representatives(Sequences.of([c.sequence for c in kept], "protein"), rules.identity)
    alike = f"over {rules.identity:.0%} identical to a kept chain"
    kept = sift(kept, [None if k == other else alike for k, other in enumerate(stand_ins)])

    rng = np.random.default_rng(seed)
    long = [chain.id for chain in kept if len(chain) >= rules.long_from]
    surplus = set(rng.permutation(long)[round(len(long) * rules.long_share) :])
    cause = f"not drawn among the chains of {rules.long_from} residues or more"
    kept = sift(kept, [cause if chain.id in surplus else None for chain in kept])

    names = rng.permutation([chain.id for chain in kept])
    n_test = round(len(kept) * rules.test_share)
    split = {name: "test" if k < n_test else "train" for k, name in enumerate(names)}
    return Selection([replace(c, split=split[c.id]) for c in chains if c.id in split], dropped)


def family_keys(chains: Sequence[Chain], identity: float) -> dict[int, int]:
    """For the `key` of each protein with a relative over `identity`, the lowest of its cluster."""
    by_key = {chain.key: chain.sequence for chain in chains}
    keys = sorted(by_key)
    first = cluster(Sequences.of([by_key[key] for key in keys], "protein"), identity)
    return {keys[k]: keys[first[k]] for k in np.flatnonzero(np.bincount(first)[first] > 1)}


def flaw(chain: Chain, resolution: float) -> str | None:
    """Why the chain's structure is not good enough, if it is not."""
    observed = chain.observed
    if not len(observed):
        return "no structure"
    if np.isfinite(resolution) and chain.resolution is None:
        return "no stated resolution"
    if chain.resolution is not None and chain.resolution >= resolution:
        return f"resolution not under {resolution:g} angstrom"
    if chain.modified or (residue_codes(chain.sequence) == UNKNOWN).any():
        return "a non-standard residue"
    # Unobserved ends are not breaks. A profile may close up over one, so the bonds decide too.
    if observed[-1] - observed[0] >= len(observed):
        return "a break in the chain"
    if chain.backbone is not None:
        backbone = chain.backbone[observed]
        measurable = np.isfinite(backbone[:-1, 2, 0] + backbone[1:, 0, 0])
        if not peptide_bonds(backbone)[measurable].all():
            return "a break in the chain"
    return None
