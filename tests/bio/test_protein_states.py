from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from protein_samples import chains, encoder, naive_pairs

from rarewood.bio.profiles import residue_codes
from rarewood.bio.proteins.chain import Chain
from rarewood.bio.proteins.encoder import contact_propensity
from rarewood.bio.proteins.networks import Windows
from rarewood.bio.proteins.states import contact_number, hull_layer, measure, sources
from rarewood.errors import RarewoodError
from rarewood.jobs.runner import Runner
from rarewood.plain import pack, unpack
from rarewood.workflows.contacts_states import fit_encoder, state_quality


def test_contact_number_is_the_sum_over_all_pairs():
    chain = chains()[0]
    distance = np.linalg.norm(chain.cb[:, None] - chain.cb, axis=2)
    apart = np.abs(np.subtract.outer(*[np.arange(len(chain))] * 2)) > 2
    assert_allclose(
        contact_number(chain), (apart / (1 + np.exp(3 * (distance - 10)))).sum(1), atol=1e-3
    )


def test_hulls_are_peeled_from_outside():
    cube = np.array([(x, y, z) for x in (-1, 1) for y in (-1, 1) for z in (-1, 1)], float)
    cb = np.vstack([cube, 9 * cube, [[0, 0, 0], [np.nan] * 3]])
    chain = Chain("cubes", "A" * 18, np.zeros((18, 20), np.float32), cb)
    assert_array_equal(hull_layer(chain), [1] * 8 + [0] * 8 + [2, np.nan])


def test_states_are_computed_only_where_none_are_supplied():
    supplied = chains()[:6]
    bare = [replace(chain, ss3=None, asa=None) for chain in supplied]
    given, computed = (np.vstack([measure(c) for c in some]) for some in (supplied, bare))
    assert "".join("CEH"[k] for k in given[:, :3].argmax(1)) == "".join(c.ss3 for c in supplied)
    quality = state_quality(computed, given)
    assert 0.7 < quality["SS_accuracy"] < 1
    assert 0.6 < quality["SA_correlation"] < 0.99
    assert sources([*supplied, bare[0]])["SS"] == {"supplied": 6, "computed": 1}
    with pytest.raises(RarewoodError, match="neither ss3 nor backbone"):
        measure(replace(bare[0], backbone=None))


def test_propensity_is_the_smoothed_contact_rate_of_a_pair_of_letters():
    cb = chains()[1].cb.copy()
    cb[10:14] = np.nan
    some = [chains()[0], replace(chains()[1], cb=cb)]
    counts = np.zeros((2, 21, 21))
    for chain in some:
        codes = residue_codes(chain.sequence)
        for i, j, touching in naive_pairs(chain):
            counts[:, codes[i], codes[j]] += touching, 1
    contacts, pairs = counts + counts.transpose(0, 2, 1)
    expected = np.log((contacts + 10) / (pairs * contacts.sum() / pairs.sum() + 10))
    assert_allclose(contact_propensity(some), expected, atol=1e-6)


def test_a_window_never_reaches_into_another_chain():
    pieces = [(np.full((n, 1), n), np.zeros((n, 0))) for n in (2, 3)]
    rows = Windows.of(pieces, wing=2).rows(np.array([1, 2]))
    assert_array_equal(rows[:, ::2], [[0, 2, 2, 0, 0], [0, 0, 3, 3, 3]])


def test_the_predictors_work_on_new_proteins():
    new = chains()[40:]
    quality = state_quality(
        np.vstack(encoder().estimates(new)), np.vstack([measure(c) for c in new])
    )
    assert quality["SS_accuracy"] > 0.6
    assert min(quality[f"{name}_correlation"] for name in ("CN", "RCH", "SA")) > 0.45


def test_a_training_chains_states_do_not_depend_on_its_own_structure():
    first, *others = chains()[:9]
    wrong = replace(first, ss3="E" * len(first))
    honest, misled = (fit_encoder([c, *others], Runner(1)) for c in (first, wrong))
    assert_array_equal(honest.estimates([first]), misled.estimates([first]))
    assert not np.array_equal(honest.estimates(chains()[9:10]), misled.estimates(chains()[9:10]))


def test_training_states_are_equally_frequent_and_survive_saving():
    loaded = unpack(pack(encoder()))
    states = np.hstack([residues.states for residues in loaded.residues(chains()[:40])])
    for aspect in states[1:]:
        assert_allclose(np.bincount(aspect) / len(aspect), 0.2, atol=0.002)


def test_psipreds_prediction_replaces_ours():
    chain = replace(chains()[41], psipred="E" * len(chains()[41]))
    assert set(encoder().residues([chain])[0].states[0]) == {1}


def test_a_damaged_encoder_is_refused():
    networks = encoder().networks[0]
    for damage in (
        {"propensity": np.zeros((20, 20), np.float32)},
        {"networks": ()},
        {"networks": (replace(networks, first=networks.second),)},
    ):
        with pytest.raises(RarewoodError, match="damaged"):
            unpack(pack(replace(encoder(), **damage)))


def test_too_few_proteins_are_refused():
    with pytest.raises(RarewoodError, match="at least 3 different proteins, not 2"):
        fit_encoder([chains()[0], chains()[1], chains()[0]], Runner(1))
