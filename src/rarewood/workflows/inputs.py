"""Open what the user named on the command line: tables, or sequences to be encoded."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from rarewood.bio.sequences.fasta import names_fasta
from rarewood.bio.sequences.options import SequenceOptions
from rarewood.errors import RarewoodError
from rarewood.predictors.model import Model
from rarewood.tables.batch import Table
from rarewood.tables.opening import ReadOptions, open_table

# The encoders are imported only for FASTA input, to keep `predict` on tables quick to start.
if TYPE_CHECKING:
    from rarewood.bio.sequences.encoder import Encoder
    from rarewood.bio.sequences.items import Items


@dataclass(frozen=True)
class Data:
    """Files, globs or folders, and what the user said about them."""

    paths: Sequence[str]
    options: ReadOptions = ReadOptions()  # noqa: RUF009
    sequences: SequenceOptions = SequenceOptions()  # noqa: RUF009

    def is_fasta(self) -> bool:
        if names_fasta(self.paths):
            return True
        for name, value in vars(self.sequences).items():
            if value != getattr(SequenceOptions, name):
                raise RarewoodError(
                    f"--{name} is for sequences, but {self.paths[0]} is not a FASTA file that "
                    "starts with a header such as '>name'"
                )
        return False

    def items(self, labelled: bool | None = True, part: str = "training", **more: Any) -> "Items":
        """The sequences or pairs; of an iLearn file this `part`, unless the user chose another."""
        from rarewood.bio.sequences.reading import read_items

        options = replace(self.sequences, part=self.sequences.part or part)
        return read_items(self.paths, options, self.options, labelled, **more)


def open_training(data: Data) -> Table:
    """The labelled table; sequences become its rows through the chosen encoders."""
    if not data.is_fasta():
        return open_table(list(data.paths), options=data.options)
    from rarewood.bio.sequences.encoder import Encoder
    from rarewood.bio.sequences.preparing import for_training

    items = for_training(data.items(), data.sequences.identity)
    return Encoder.fit(items, data.sequences.encoders).table(items, training=True)


def open_for_model(data: Data, model: Model, *, labelled: bool) -> Table:
    """The table with the model's features."""
    if data.is_fasta():
        encoder, items = items_for_model(data, model, labelled=labelled)
        return encoder.table(items.noting(*encoder.warnings(items)))
    options = replace(data.options, labelled=labelled)
    return open_table(list(data.paths), options=options, schema=model.schema)


def items_for_model(data: Data, model: Model, labelled: bool | None) -> tuple["Encoder", "Items"]:
    """The model's encoder, and the sequences read in its alphabet and with its label columns."""
    from rarewood.bio.sequences.encoder import Encoder

    encoder = Encoder.of(model)
    if encoder is None:
        raise RarewoodError(
            f"{data.paths[0]} holds sequences, but the model was not trained on FASTA files; "
            "give a table with its columns"
        )
    data = replace(data, sequences=replace(data.sequences, alphabet=encoder.alphabet))
    encoder.require_pairing(data.sequences.pairs is not None)
    return encoder, data.items(labelled, "testing" if labelled else "all", schema=model.schema)
