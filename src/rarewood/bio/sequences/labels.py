"""Labels that FASTA files carry themselves: in their headers, or in their names."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from rarewood.bio.sequences.fasta import Record
from rarewood.errors import RarewoodError
from rarewood.tables.spelling import label_key

# Without iLearn's third field, only these pass for a label: not the 12345 of gi|12345, nor the
# chain of 1ABC|A.
_LABELLED = re.compile(
    r"([^|]*)\|([-+]?[0-9]{1,2}|pos(?:itive)?|neg(?:ative)?|true|false|yes|no)\|?", re.I
)
_PARTS = {"training": "training", "train": "training", "testing": "testing", "test": "testing"}
_ENDING = re.compile(r"(\.[A-Za-z][A-Za-z0-9]{0,4})?(\.(b?gz|zstd?|bz2))?$")


class Header(NamedTuple):
    id: str
    label: str | None = None
    part: str | None = None  # "training" or "testing"


def split_header(record: Record, any_label: bool = False) -> Header:
    """Read `>name|label` and iLearn's `>name|label|training`. Any other header is all name."""
    if "|" not in record.header:
        return Header(record.id)
    fields = [field.strip() for field in record.header.split("|")]
    last = fields[-1].partition(" ")[0].lower()
    if len(fields) > 2 and last in _PARTS:
        header = Header("|".join(fields[:-2]), fields[-2], _PARTS[last])
    elif any_label:
        header = Header("|".join(fields[:-1]), fields[-1])
    elif match := _LABELLED.fullmatch(record.id) or _LABELLED.fullmatch("|".join(fields)):
        header = Header(match[1], match[2])
    else:
        return Header(record.id)
    if not header.id:
        raise RarewoodError(f"{record.place}: the identifier is empty; put a name before the '|'")
    return header._replace(id=header.id.split()[0])


def file_labels(paths: Sequence[str]) -> list[str]:
    """Each file's name without its endings, or its folder's if all files have the same."""
    stems = [_ENDING.sub("", Path(path).name) or Path(path).name for path in paths]
    if len(paths) > 1 and len(set(stems)) == 1:
        return [Path(path).parent.name for path in paths]
    return stems


def class_of_file(label: str, classes: Sequence[Any], path: str) -> str:
    """The class that a file's name stands for: test_pos for train_pos, beside train_neg."""
    if label_key(label) in map(label_key, classes):
        return label
    words = [_words(str(name)) for name in classes]
    shared = set.intersection(*words)
    matches = [
        str(name)
        for name, own in zip(classes, words, strict=True)
        if own != shared and own - shared <= _words(label)
    ]
    if len(matches) != 1:
        raise RarewoodError(
            f"the name of {path} does not say which of the model's classes it holds "
            f"({', '.join(map(str, classes[:20]))}); write it as {classes[0]}={path}"
        )
    return matches[0]


def _words(name: str) -> set[str]:
    words = re.findall(r"[^\W\d_]+|\d+", name.casefold())
    return {re.sub("^(pos)itives?$|^(neg)atives?$", r"\1\2", word) for word in words}
