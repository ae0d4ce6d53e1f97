"""How labels, levels, group names and missing values are spelt in text."""

import hashlib
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from functools import lru_cache
from typing import Any

import numpy as np

# Missing in any column.
MISSING = ("", "?", "<null>")
# Missing only among numbers: elsewhere "NA" is a dipeptide and "-" is a gap or a strand.
MISSING_NUMBER = (
    *MISSING, "NA", "na", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "null", "NULL", "None",
    "-", ".",
)  # fmt: skip
TRUTH = {"false": 0, "true": 1}
NUMBER = r"[-+]?(?:(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?|(?i:inf|infinity))"

# Written for both Python's and Arrow's regular expressions.
FORMULA = r"\s*(?:=|[-+@][^\w(]*[\w(])"

_NUMBER = re.compile(NUMBER)
_FORMULA = re.compile(FORMULA)
_WHOLE = re.compile(r"(-?(?:0|[1-9][0-9]{0,17}))(?:\.0+)?")


class Spelt(str):
    """A label read from a file, where `1`, `+1` and `1.0`, or `Yes` and `yes`, are one class."""

    __slots__ = ()


def is_number(text: str) -> bool:
    return _NUMBER.fullmatch(text) is not None


def folded(text: str) -> str:
    """What is left of a name without its letter case, spacing and choice of Unicode form."""
    return " ".join(unicodedata.normalize("NFKC", text).split()).casefold()


def csv_field(text: str, delimiter: str = ",") -> str:
    """`text`, in quotes if it needs them."""
    if any(mark in text for mark in (delimiter, '"', "\n", "\r")):
        return '"' + text.replace('"', '""') + '"'
    return text


def guarded(text: str) -> str:
    """`text`, behind an apostrophe if a spreadsheet would run it. -1, +1 and - are not run."""
    return f"'{text}" if _FORMULA.match(text) and not is_number(text) else text


def unguarded(text: str) -> str:
    """Undo `guarded`."""
    return text[1:] if text[:1] == "'" and guarded(text[1:]) == text else text


def label_text(value: Any) -> Spelt:
    """A label as its file spells it, less any padding."""
    return Spelt(unguarded(str(value).strip()).strip())


def level_text(value: Any) -> str:
    """The name of a nominal level or a group, the same whether it came as text or as a number."""
    return _level_text(str(value))


@lru_cache(maxsize=1 << 12)  # each batch spells the same few levels again
def _level_text(text: str) -> str:
    text = unguarded(unicodedata.normalize("NFC", text).replace("\xa0", " ").strip()).strip()
    if text.lower() in TRUTH:
        return text.lower()
    whole = _WHOLE.fullmatch(text)
    return whole[1] if whole else text


def label_key(label: Any) -> tuple[int, float, str]:
    """What all spellings of a label share. Numbers sort by value, and before words."""
    text = folded(str(label))
    if text in TRUTH:
        return 0, TRUTH[text], ""
    if _WHOLE.fullmatch(text):
        return 0, int(text.partition(".")[0]), ""
    return (0, float(text), "") if is_number(text) else (1, 0, text)


def classes_of(counts: Counter[Any]) -> tuple[Any, ...]:
    """The sorted classes of a label column, from how often each label occurs.

    Labels given in Python stay as they are. Each class of a file takes its commonest spelling.
    """
    if not all(isinstance(label, Spelt) for label in counts):
        return tuple(sorted(counts))
    labels = sorted(counts, key=lambda label: (counts[label], label))
    present = [label for label in labels if label not in MISSING_NUMBER]
    if all(label_key(label)[0] == 0 for label in present) and len(present) > 1:
        labels = present
    commonest = {label_key(label): str(label) for label in labels}
    # The genotypes AA, Aa and aa differ by case alone.
    genotypes = len(present) > 1 and len(set(map(label_key, present))) == 1
    if len(commonest) == 1 or genotypes:
        return tuple(sorted(map(str, labels)))
    return _typed([commonest[key] for key in sorted(commonest)])


def _typed(spellings: list[str]) -> tuple[Any, ...]:
    """Python values where they print as the file spells them, so that `predict` returns 1."""
    if spellings == ["False", "True"]:
        return False, True
    if all(_WHOLE.fullmatch(text) for text in spellings):
        for kind in (int, float):
            values = [kind(label_key(text)[1]) for text in spellings]
            if list(map(str, values)) == spellings:
                return tuple(values)
    return tuple(spellings)


def group_keys(names: np.ndarray | Iterable[Any]) -> np.ndarray:
    """A uint64 for each group name; 7, 7.0 and "7" get the same one."""
    if isinstance(names, np.ndarray) and names.dtype.kind in "iu":
        return names.astype(np.uint64)
    return np.array([_group_number(level_text(name)) for name in names], np.uint64)


@lru_cache(maxsize=1 << 16)  # each batch names the same groups again
def _group_number(name: str) -> int:
    if _WHOLE.fullmatch(name):
        return int(name) % 2**64
    return int.from_bytes(hashlib.blake2b(name.encode(), digest_size=8).digest(), "little")
