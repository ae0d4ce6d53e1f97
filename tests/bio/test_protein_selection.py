from dataclasses import replace

import numpy as np
import pytest
from protein_samples import chains

from rarewood.bio.proteins.selection import Rules, select
from rarewood.errors import RarewoodError


def sharp():
    return [replace(chain, resolution=1.5) for chain in chains()]


def without(chain, residues):
    cb = chain.cb.copy()
    cb[residues] = np.nan
    return replace(chain, cb=cb)


def test_each_rule_names_what_it_drops():
    good, *spoilt = sharp()[:7]
    moved = spoilt[4].backbone.copy()
    moved[30:] += 5
    mutant = "".join("A" if k % 3 == 0 else letter for k, letter in enumerate(good.sequence))
    selection = select(
        [
            replace(good, id="mutant", sequence=mutant, resolution=1.9),
            without(good, [0, 1, -1]),
            replace(spoilt[0], id="blurred", resolution=2.0),
            replace(spoilt[1], id="nmr", resolution=None),
            replace(spoilt[2], id="mse", modified=True),
            replace(without(spoilt[3], [30]), id="loop"),
            replace(spoilt[4], id="closed up", backbone=moved),
        ],
        Rules(),
    )
    assert [chain.id for chain in selection.kept] == [good.id]
    assert selection.dropped == {
        "resolution not under 2 angstrom": ["blurred"],
        "no stated resolution": ["nmr"],
        "a non-standard residue": ["mse"],
        "a break in the chain": ["loop", "closed up"],
        "over 30% identical to a kept chain": ["mutant"],
    }


def test_long_chains_are_thinned_and_the_split_ignores_the_order():
    rules = Rules(resolution=np.inf, identity=0.9, long_from=80, test_share=0.25)
    kept, backwards = (select(some, rules).kept for some in (chains(), chains()[::-1]))
    n_long = sum(len(chain) >= 80 for chain in chains())
    assert sum(len(chain) < 80 for chain in kept) == len(chains()) - n_long
    assert sum(len(chain) >= 80 for chain in kept) == round(0.2 * n_long) > 0
    assert sum(chain.split == "test" for chain in kept) == round(len(kept) / 4)
    assert {(c.id, c.split) for c in kept} == {(c.id, c.split) for c in backwards}


def test_shares_are_checked():
    with pytest.raises(RarewoodError, match="between 0 and 1"):
        Rules(test_share=10)
