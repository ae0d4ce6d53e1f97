"""Mahout's descriptors of headerless data, such as `I 9 N L`."""

import re
from dataclasses import dataclass, replace

from rarewood.errors import RarewoodError
from rarewood.tables.header import Header, Kind, check_width

_FORM = re.compile(r"\s*(?:(?:[0-9]{1,9}\s+)?[NCLIncli](?:\s+|\Z))+")
_KINDS = {"N": Kind.NUMBER, "C": Kind.NOMINAL, "L": Kind.NOMINAL, "I": Kind.IGNORED}


@dataclass(frozen=True)
class Descriptor:
    """A letter for each column: Numerical, Categorical, Label or Ignored."""

    letters: str

    @classmethod
    def parse(cls, text: str) -> "Descriptor | None":
        """None if the text is no descriptor."""
        if not _FORM.fullmatch(text):
            return None
        runs = [(int(n or 1), letter) for n, letter in re.findall(r"(\d*)\s*([A-Z])", text.upper())]
        check_width(sum(n for n, _ in runs), "the descriptor")
        return cls("".join(letter * n for n, letter in runs))

    def applied(self, header: Header) -> Header:
        """`header` with the described kinds. Data to predict may lack the label."""
        letters = self.letters
        if len(letters) != len(header.names):
            letters = letters.replace("L", "")
        if len(letters) != len(header.names):
            raise RarewoodError(
                f"the descriptor has {len(self.letters):,} columns, but {header.where} has "
                f"{len(header.names):,}"
            )
        kinds = tuple(
            found if (letter, found) == ("I", Kind.IDENTIFIER) else _KINDS[letter]
            for letter, found in zip(letters, header.kinds, strict=True)
        )
        labels = tuple(j for j, letter in enumerate(letters) if letter == "L")
        doubt = "" if labels else f"the descriptor's label column is not in {header.where}"
        return replace(
            header, kinds=kinds, labels=labels, label_doubt=doubt, holds_codes=None, notes=()
        )
