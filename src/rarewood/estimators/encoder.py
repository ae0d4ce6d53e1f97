"""Sequences to features, as a scikit-learn transformer."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from rarewood.bio.sequences.encoder import Encoder
from rarewood.bio.sequences.given import as_items, with_labels


class SequenceEncoder(TransformerMixin, BaseEstimator):
    """Encode DNA, RNA or protein sequences, or unordered pairs of them, as float32 rows.

    `X` is a list, array or series of strings; a list or two columns of pairs; FASTA paths; or
    the result of `read_sequences`, which also carries profiles for the `pssm` encoder.

    Parameters
    ----------
    encoders : names such as "kmer:3,ends:10", or a list of them. "auto" stands for a default set
        that suits the alphabet and the lengths. Only "network", for pairs, uses `y`.
    alphabet : "dna", "rna", "protein", or "auto" to judge by the letters.

    >>> encoder = SequenceEncoder("kmer:1").fit(["ACGT", "AAAC"])
    >>> encoder.get_feature_names_out().tolist(), encoder.transform(["AACC"]).tolist()
    (['kmer_A', 'kmer_C', 'kmer_G', 'kmer_T'], [[0.5, 0.5, 0.0, 0.0]])
    """

    def __init__(self, encoders: str | Sequence[str] = "auto", *, alphabet: str = "auto") -> None:
        self.encoders = encoders
        self.alphabet = alphabet

    def fit(self, X: Any, y: Any = None) -> Self:
        items = as_items(X, self.alphabet)
        self.encoder_ = Encoder.fit(with_labels(items, y) if items.paired else items, self.encoders)
        self.alphabet_, self.encoders_ = self.encoder_.alphabet, self.encoder_.blocks
        return self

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
