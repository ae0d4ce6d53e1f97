from dataclasses import replace

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal

from rarewood import ForestClassifier, RarewoodError
from rarewood.predictors.fallback import with_fallback


@pytest.mark.parametrize("shares", [(0.85, 0.15), (0.15, 0.85), (0.6, 0.3, 0.1)])
def test_each_model_decides_alone_where_it_has_the_whole_say(shares):
    rng = np.random.default_rng(0)
    y = rng.choice(len(shares), 400, p=shares)
    X = (rng.normal(size=(400, 4)) + y[:, None]).astype(np.float32)
    main, reserve = (
        ForestClassifier(20, metric="f1", random_state=0).fit(part, y).model_.heads[0]
        for part in (X, X[:, :2].copy())
    )
    head = with_fallback(main, reserve, 2, np.array([[2], [3]]))
    X = (rng.normal(size=(300, 4)) + y[:300, None]).astype(np.float32)
    X[:100, 2] = X[:200, 3] = 0
    found = head.probabilities(X)
    assert_allclose(found[200:], main.probabilities(X[200:]))
    alone = reserve.decision.choose(reserve.probabilities(X[:100, :2].copy()))
    assert_array_equal(head.decision.choose(found[:100]), alone)
    bare = head.probabilities(X[100:200] * np.float32([1, 1, 0, 0]))
    between = np.sqrt(bare * main.probabilities(X[100:200]))
    assert_allclose(found[100:200], between / between.sum(axis=1, keepdims=True))
    assert_allclose(head.probabilities(scipy.sparse.csr_array(X)), found)
    for damage in ({"width": 5}, {"evidence": np.array([[4]])}, {"evidence": np.array([2])}):
        with pytest.raises(RarewoodError):
            replace(head.scorer, **damage).check_shape(4, len(shares))
