"""The pair table against a twin that reads each feature off its name."""

import pickle
import re
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from protein_samples import SHARED, chains, naive_pairs, needs_shared

from rarewood.bio.profiles import AMINO_ACIDS, residue_codes
from rarewood.bio.proteins import features, pairs
from rarewood.bio.proteins.features import LEVELS, NAMES, Residues
from rarewood.bio.proteins.pairs import chain_slabs, pair_table
from rarewood.bio.proteins.states import ASPECTS, STATES
from rarewood.errors import RarewoodError
from rarewood.tables.schema import Tally


@pytest.fixture
def chain():
    """A chain with an unknown residue, an unobserved end and an unobserved loop."""
    whole = chains()[0]
    cb = whole.cb.copy()
    cb[[0, 1, 20, 21, 22]] = np.nan
    return replace(whole, sequence=whole.sequence[:9] + "X" + whole.sequence[10:], cb=cb)


@pytest.fixture
def residues(chain):
    rng = np.random.default_rng(0)
    states = np.array([rng.integers(len(each), size=len(chain)) for each in STATES], np.uint8)
    propensity = rng.random((21, 21), np.float32)
    return Residues(residue_codes(chain.sequence), chain.profile, states, propensity)


def naive_feature(name, chain, residues, i, j):
    tracks = {f"Pred{a}": [STATES[k][s] for s in residues.states[k]] for k, a in enumerate(ASPECTS)}
    tracks["AA"] = list(chain.sequence)
    if "_" not in name:
        propensity = residues.propensity[residues.codes[i], residues.codes[j]]
        return {"separation": j - i, "length": len(chain), "propensity": propensity}[name]
    kind, anchor, *rest = name.split("_")
    if anchor == "freq":
        stretch = tracks[kind][i + 1 : j] if rest[0] == "central" else tracks[kind]
        return stretch.count(rest[1]) / len(stretch)
    at = {"r1": i, "r2": j, "central": (i + j) // 2}[anchor] + int(rest[0] if rest else 0)
    if kind == "PSSM":
        return chain.profile[at, AMINO_ACIDS.index(rest[1])] if 0 <= at < len(chain) else 0
    return LEVELS[NAMES.index(name)].index(tracks[kind][at] if 0 <= at < len(chain) else "X")


def test_each_feature_is_what_its_name_says(chain, residues):
    last = len(chain) - 1
    i, j = np.array([(0, 6), (0, last), (2, 9), (5, 30), (9, 40), (last - 6, last)]).T.copy()
    for row, pair in zip(residues.features(i, j), zip(i, j, strict=True), strict=True):
        assert_allclose(row, [naive_feature(n, chain, residues, *pair) for n in NAMES], rtol=1e-6)


def test_the_columns_have_the_competitions_types():
    runs = re.findall("N+|C+", "".join("C" if k in LEVELS else "N" for k in range(len(NAMES))))
    assert " ".join(f"{len(run)} {run[0]}" for run in runs) == "3 N 18 C 18 N 54 C 38 N 20 C 480 N"


@needs_shared
def test_the_columns_are_those_of_the_competitions_header():
    text = (SHARED / "formats" / "ECBDL14subset.header").read_text()
    *columns, label = re.findall(r"@attribute (\S+) (\S+)", text)
    assert (tuple(name for name, _ in columns), label[0]) == (NAMES, pairs.LABEL)
    levels = {k: tuple(sorted(kind[1:-1].split(","))) for k, (_, kind) in enumerate(columns)}
    assert {k: levels[k] for k, (_, kind) in enumerate(columns) if kind[0] == "{"} == LEVELS


@pytest.mark.parametrize("slab_rows", [1 << 20, 97])
def test_only_observed_pairs_are_labelled_however_they_are_cut(
    chain, residues, slab_rows, monkeypatch
):
    monkeypatch.setattr(pairs, "SLAB_ROWS", slab_rows)
    slabs = chain_slabs(chain, residues, named=True)
    batches = list(pair_table(slabs).batches())
    expected = naive_pairs(chain)
    assert max(map(len, slabs)) <= slab_rows
    assert [name for b in batches for name in b.ids.to_pylist()] == [
        f"{chain.id}:{i + 1}:{j + 1}" for i, j, _ in expected
    ]
    assert_array_equal(
        np.concatenate([b.targets[0].codes for b in batches]), np.array(expected)[:, 2]
    )


def test_without_labels_every_pair_is_a_row(chain, residues):
    table = pair_table(chain_slabs(chain, residues, labelled=False))
    assert sum(map(len, table.batches())) == (len(chain) - 5) * (len(chain) - 6) // 2
    assert table.layout.targets == ()


@pytest.mark.parametrize("sample", [1, 0.3])
def test_a_slab_agrees_with_itself(chain, residues, sample, monkeypatch):
    (slab,) = chain_slabs(chain, residues, sample=sample)
    whole, rows = slab.read(), np.array([0, 5, len(slab) - 1])
    assert len(slab) == len(whole) == round(sample * len(naive_pairs(chain)))
    assert_array_equal(pickle.loads(pickle.dumps(slab)).read(rows).X, whole.X[rows])
    monkeypatch.setattr(features, "_fill", None)  # a tally makes no features
    assert slab.tally() == Tally.of(whole)


def test_a_sample_follows_its_seed(chain, residues):
    first, again, other = (chain_slabs(chain, residues, sample=0.1, seed=s)[0] for s in (0, 0, 1))
    assert_array_equal(first.pairs(), again.pairs())
    assert not np.array_equal(first.pairs(), other.pairs())
    with pytest.raises(RarewoodError, match="share of the pairs"):
        chain_slabs(chain, residues, sample=10)
