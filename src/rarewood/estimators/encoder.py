"""Sequences to features, as a scikit-learn transformer."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from rarewood.bio.sequences.catalogue import HOMOLOGY, LEARNERS, choose_blocks
from rarewood.bio.sequences.encoder import Encoder
from rarewood.bio.sequences.given import as_items, with_labels
from rarewood.bio.sequences.items import Items
from rarewood.bio.sequences.options import SequenceOptions
from rarewood.bio.sequences.preparing import grouped


class SequenceEncoder(TransformerMixin, BaseEstimator):
    """Encode DNA, RNA or protein sequences, or unordered pairs of them, as float32 rows.

    `X` is a list, array or series of strings; a list or two columns of pairs; FASTA paths; or
    the result of `read_sequences`, which also carries profiles for the `pssm` encoder.

    Parameters
    ----------
    encoders : names such as "kmer:3,ends:10", or a list of them. "auto" stands for a default set
        that suits the alphabet and the lengths. Only "network" and "homology" use `y`.
    alphabet : "dna", "rna", "protein", or "auto" to judge by the letters.

    >>> encoder = SequenceEncoder("kmer:1").fit(["ACGT", "AAAC"])
    >>> encoder.get_feature_names_out().tolist(), encoder.transform(["AACC"]).tolist()
    (['kmer_A', 'kmer_C', 'kmer_G', 'kmer_T'], [[0.5, 0.5, 0.0, 0.0]])
    """

    def __init__(self, encoders: str | Sequence[str] = "auto", *, alphabet: str = "auto") -> None:
        self.encoders = encoders
        self.alphabet = alphabet

    def fit(self, X: Any, y: Any = None) -> Self:
        self._fit(X, y)
        return self

    def fit_transform(self, X: Any, y: Any = None) -> np.ndarray:
        """Unlike `fit(X, y).transform(X)`, this hides from "homology" each row's own label and
        those of its near-duplicates."""
        items = self._fit(X, y)
        return self.encoder_.transform(items, training=True)

    def _fit(self, X: Any, y: Any) -> Items:
        items = as_items(X, self.alphabet)
        blocks = choose_blocks(self.encoders, items, learning=False)
        if set(blocks) & set(LEARNERS):
            items = with_labels(items, y)
        if HOMOLOGY in blocks:
            items = grouped(items, SequenceOptions.identity)
        self.encoder_ = Encoder.fit(items, blocks)
        self.alphabet_, self.encoders_ = self.encoder_.alphabet, blocks
        return items

    def transform(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return self.encoder_.transform(as_items(X, self.alphabet_))

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        check_is_fitted(self)
        return np.array(self.encoder_.names, object)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = tags.input_tags.one_d_array = True
        tags.input_tags.two_d_array = False
        tags.transformer_tags.preserves_dtype = []
        return tags
