"""The fitted encoder that a model keeps, and the table of features that it makes of items."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from rarewood.bio.sequences.catalogue import (
    FAMILIES,
    HOMOLOGY,
    LEARNERS,
    MAX_FEATURES,
    NETWORK,
    checked_block,
    choose_blocks,
    split_block,
)
from rarewood.bio.sequences.homology import Homology
from rarewood.bio.sequences.items import Items
from rarewood.bio.sequences.letters import ALPHABETS
from rarewood.bio.sequences.network import Network
from rarewood.bio.sequences.structure import require_foldable
from rarewood.errors import RarewoodError
from rarewood.plain import Plain, require, require_array, unpack
from rarewood.predictors.model import Model
from rarewood.tables.batch import Batch, Layout, Table
from rarewood.tables.columns import arrow_text
from rarewood.tables.memory import rows_a_batch

# Letters in one part of the table: about a second of work, and less for the slow encoders.
_PART_LETTERS, _SLOW_LETTERS = 4_000_000, {"structure": 10_000, HOMOLOGY: 100_000}
_PART_ROWS = 4096  # the encoders' own scratch arrays have hundreds of cells a row


@dataclass(frozen=True)
class Encoder(Plain, kind="sequence_encoder"):
    """How sequences become features.

    A pair gets the lower and the higher of its two sequences' values of each feature, so its
    order cannot matter.
    """

    alphabet: str
    blocks: tuple[str, ...]  # checked names, such as "kmer:3"
    paired: bool
    network: Network | None
    known: np.ndarray  # uint64, sorted: the digests of the training sequences
    homology: Homology | None = None

    @classmethod
    def fit(cls, items: Items, wanted: str | Sequence[str], learning: bool = False) -> "Encoder":
        """`learning` says whether "auto" may choose encoders that learn from the labels."""
        blocks = choose_blocks(wanted, items, learning)
        encoder = cls(
            items.sequences.alphabet,
            blocks,
            items.paired,
            Network.of(items) if NETWORK in blocks else None,
            np.unique(items.sequences.digests()),
            Homology.of(items) if HOMOLOGY in blocks else None,
        )
        if (width := len(encoder._sequence_names())) > MAX_FEATURES:
            raise RarewoodError(
                f"{', '.join(blocks)} make {width:,} features and the limit is {MAX_FEATURES:,}; "
                "choose smaller sizes"
            )
        return encoder

    def refit(self, items: Items) -> "Encoder":
        """The same features, learnt from these items alone."""
        network = self.network and replace(Network.of(items), n_classes=self.network.n_classes)
        homology = self.homology and replace(Homology.of(items), n_classes=self.homology.n_classes)
        known = np.unique(items.sequences.digests())
        return replace(self, network=network, homology=homology, known=known)

    def without_network(self) -> "Encoder":
        """The encoder of the features that come before the network's."""
        return replace(self, blocks=tuple(b for b in self.blocks if b != NETWORK), network=None)

    @classmethod
    def of(cls, model: Model) -> "Encoder | None":
        """The encoder of a model that was trained on sequences."""
        if model.encoder is None or model.encoder.get("$kind") != cls.kind:
            return None
        encoder: Encoder = unpack(model.encoder)
        require(encoder.names == model.schema.names, "the encoder and the features disagree")
        return encoder

    def check(self) -> None:
        require(self.alphabet in ALPHABETS and type(self.paired) is bool, "bad sequence encoder")
        require(0 < len(self.blocks) <= 8 + len(FAMILIES) + len(LEARNERS), "bad list of encoders")
        require(all(checked_block(b, self.alphabet) == b for b in self.blocks), "bad encoder name")
        expected = Network if NETWORK in self.blocks and self.paired else type(None)
        require(isinstance(self.network, expected), "bad network")
        searchable = HOMOLOGY in self.blocks and self.alphabet == "protein" and not self.paired
        require(isinstance(self.homology, Homology if searchable else type(None)), "bad homology")
        require_array(self.known, "training digests", np.uint64, None)

    def _families(self) -> list[tuple[str, int]]:
        return [split_block(block) for block in self.blocks if block not in LEARNERS]

    def _sequence_names(self) -> list[str]:
        letters = ALPHABETS[self.alphabet]
        return [
            name
            for family, size in self._families()
            for name in FAMILIES[family].names(letters, size)
        ]

    @cached_property
    def names(self) -> tuple[str, ...]:
        names = self._sequence_names()
        if self.paired:
            names = [f"{kind}_{name}" for kind in ("min", "max") for name in names] + ["self_pair"]
        learner = self.network or self.homology
        return tuple(names + (learner.names() if learner else []))

    def knows(self, items: Items) -> np.ndarray:
        """Whether each sequence of each row was in the training data: bool, like `members`."""
        return np.isin(items.sequences.digests(), self.known)[items.members]

    def warnings(self, items: Items) -> list[str]:
        """For the user: which predictions lie outside what the usual score covers."""
        n_new = np.count_nonzero(~self.knows(items).all(axis=1)) if self.paired else 0
        if not n_new:
            return []
        return [
            f"{n_new:,} pairs have a protein that was not in the training data, so the usual score "
            "does not hold for them; see the model's score on unseen proteins."
        ]

    def transform(self, items: Items, training: bool = False) -> np.ndarray:
        """All the features at once, float32 (n_rows, n_features)."""
        X, at = np.empty((len(items), len(self.names)), np.float32), 0
        for piece in self._pieces(items, training):
            X[at : at + len(piece.items)] = piece.features()
            at += len(piece.items)
        return X

    def table(self, items: Items, training: bool = False) -> Table:
        """The items as a table, whose features are computed a part at a time when it is read.

        `training` says that the encoder was fitted to some of these items.
        """
        names = self.names
        summary = f"Encoded as {len(names):,} features: {', '.join(self.blocks)}."
        layout = Layout(
            names,
            (),
            items.target_names,
            items.group_name,
            "id",
            notes=(*items.notes, summary),
            weight=items.weight_name,
        )
        profiles = () if items.profiles is None else tuple(items.profiles)
        pieces = list(self._pieces(items, training))
        return Table(layout, pieces, len(items) * len(names), items.files + profiles)

    def _pieces(self, items: Items, training: bool) -> Iterator["_Piece"]:
        self._require_fitting(items)
        around = self.network.encode(items) if self.network else None
        light = replace(self, network=None, known=self.known[:0])
        n_rows = min(_PART_ROWS, rows_a_batch(len(self.names)))
        n_letters = min(_SLOW_LETTERS.get(block, _PART_LETTERS) for block in ("", *self.blocks))
        for rows in items.pieces(n_rows, n_letters):
            yield _Piece(
                light, items.take(rows), None if around is None else around[rows], training
            )

    def require_pairing(self, paired: bool) -> None:
        if paired != self.paired:
            raise RarewoodError(
                "the model was trained on pairs; give pairs of sequences (--pairs)"
                if self.paired
                else "the model was trained on single sequences, not pairs"
            )

    def _require_fitting(self, items: Items) -> None:
        self.require_pairing(items.paired)
        if "pssm" in dict(self._families()) and items.profiles is None:
            raise RarewoodError("the 'pssm' encoder needs each protein's profile; give --pssm DIR")
        if "structure" in self.blocks:
            require_foldable(items.sequences, items.names)

    def sequence_features(self, items: Items) -> np.ndarray:
        """The features of each sequence, whichever rows it is in."""
        blocks = [np.empty((len(items.sequences), 0))]
        for name, size in self._families():
            blocks.append(FAMILIES[name].encode(items if name == "pssm" else items.sequences, size))
        return np.concatenate(blocks, axis=1, dtype=np.float32)


@dataclass(frozen=True)
class _Piece:
    """A `Part` that carries its own sequences."""

    encoder: Encoder
    items: Items
    around: np.ndarray | None  # the network's features of these rows
    training: bool

    def features(self) -> np.ndarray:
        members = self.items.members
        each = self.encoder.sequence_features(self.items)
        if not self.items.paired:
            X, homology = each.take(members[:, 0], axis=0), self.encoder.homology
            return np.hstack([X, homology.encode(self.items, self.training)]) if homology else X
        a, b = each[members[:, 0]], each[members[:, 1]]
        digests = self.items.sequences.digests()[members]
        blocks = [np.minimum(a, b), np.maximum(a, b), digests[:, :1] == digests[:, 1:]]
        return np.hstack(blocks if self.around is None else [*blocks, self.around])

    def batches(self) -> Iterator[Batch]:
        items = self.items
        ids = arrow_text(items.ids())
        yield Batch(self.features(), {}, items.targets, items.groups, items.weights, ids)
