import numpy as np
import pytest

from rarewood.bio.proteins.precision import KEYS, summarise_precisions, top_precisions

LENGTH = 63
I, J = np.triu_indices(LENGTH, 6)  # noqa: E741


def test_precision_is_that_of_a_sorted_list():
    rng = np.random.default_rng(0)
    score = rng.random(len(I))
    contact = rng.random(len(I)) < score
    found = dict(zip(KEYS, top_precisions(J - I, score, contact, LENGTH), strict=True))
    for span, low, high in (("short", 6, 11), ("medium", 12, 23), ("long", 24, 99)):
        ranked = [k for k in np.argsort(-score) if low <= J[k] - I[k] <= high]
        for top, size in (("l", 63), ("l2", 31), ("l5", 12)):
            assert found[f"{span}_top_{top}"] == pytest.approx(contact[ranked[:size]].mean())


def test_equal_scores_earn_only_the_base_rate():
    contact = np.arange(len(I)) < 50  # the first rows, which a stable sort would favour
    precision = top_precisions(J - I, np.zeros(len(I)), contact, LENGTH)[-1]
    assert precision == pytest.approx(contact[J - I >= 24].mean())


def test_a_chain_counts_only_in_the_ranges_that_it_has():
    tiny = top_precisions(np.array([6, 7]), np.array([0.9, 0.1]), np.array([True, False]), 8)
    assert summarise_precisions(np.array([tiny]))[0]["long_top_l5"] is None
    means, intervals = summarise_precisions(np.array([tiny, np.full(9, 0.5)]))
    assert (means["short_top_l5"], means["short_top_l"], means["long_top_l5"]) == (0.75, 0.5, 0.5)
    assert (intervals["short_top_l5"], "long_top_l5" in intervals) == ([0, 1], False)
