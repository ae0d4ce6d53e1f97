"""What is to be classified: sequences or pairs of them, with their labels, before encoding."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from rarewood.bio.identity import cluster
from rarewood.bio.sequences.letters import Sequences
from rarewood.errors import RarewoodError
from rarewood.hashing import GOLDEN, mixed
from rarewood.tables.batch import Coded
from rarewood.tables.spelling import Spelt, classes_of, label_key


@dataclass(frozen=True)
class Items:
    """Rows that each name one sequence or two."""

    sequences: Sequences
    names: np.ndarray  # object (n_sequences,)
    members: np.ndarray  # int64 (n_rows, 1) or (n_rows, 2): positions in `sequences`
    targets: tuple[Coded, ...] = ()
    target_names: tuple[str, ...] = ()
    groups: np.ndarray | None = None  # uint64 (n_rows,)
    group_name: str | None = None
    weights: np.ndarray | None = None
    weight_name: str | None = None
    profiles: np.ndarray | None = None  # object (n_sequences,): the path of each one's profile
    files: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()

    def __len__(self) -> int:
        return len(self.members)

    @property
    def paired(self) -> bool:
        return self.members.shape[1] == 2

    def ids(self) -> list[str]:
        """Each row's name. No identifier holds a space, so one can part the two of a pair."""
        return [" ".join(names) for names in self.names[self.members].tolist()]

    def noting(self, *notes: str) -> "Items":
        return replace(self, notes=self.notes + notes)

    def take(self, rows: np.ndarray) -> "Items":
        """These rows, with only the sequences that they name."""
        used, members = np.unique(self.members[rows], return_inverse=True)
        return replace(
            self,
            sequences=self.sequences.take(used),
            names=self.names[used],
            members=members.reshape(-1, self.members.shape[1]),
            targets=tuple(Coded(target.codes[rows], target.levels) for target in self.targets),
            groups=None if self.groups is None else self.groups[rows],
            weights=None if self.weights is None else self.weights[rows],
            profiles=None if self.profiles is None else self.profiles[used],
        )

    def pieces(self, most_rows: int, most_letters: int) -> Iterator[np.ndarray]:
        """Runs of rows that keep within both limits, or hold one row."""
        letters = np.cumsum(self.sequences.lengths[self.members].sum(axis=1))
        start = 0
        while start < len(self):
            stop = np.searchsorted(letters, most_letters + (letters[start - 1] if start else 0))
            stop = np.clip(stop, start + 1, start + most_rows)
            yield np.arange(start, stop)
            start = int(stop)

    def classes(self) -> np.ndarray:
        """The first label of each row as a number from 0, or -1 if it has none or no weight.

        Spellings of one class merge.
        """
        target = self.targets[0]
        keys = [label_key(level) if isinstance(level, Spelt) else level for level in target.levels]
        number = {key: k for k, key in enumerate(sorted(set(keys)))}
        classes = np.array([*map(number.get, keys), -1], np.int64)[target.codes]
        return classes if self.weights is None else np.where(self.weights > 0, classes, -1)

    def labels(self) -> np.ndarray:
        """Each row's label as a model would return it, or None; a column for each if several."""
        columns = []
        for target in self.targets:
            counts = np.bincount(target.codes + 1, minlength=len(target.levels) + 1)[1:]
            classes = classes_of(Counter(dict(zip(target.levels, counts.tolist(), strict=True))))
            by_key = {label_key(label): label for label in classes}
            levels = [by_key.get(label_key(level)) for level in target.levels] + [None]
            columns.append(np.array([levels[code] for code in target.codes.tolist()]))
        if not columns:
            raise RarewoodError("these sequences have no labels")
        return columns[0] if len(columns) == 1 else np.column_stack(columns)

    def keys(self) -> np.ndarray:
        """A uint64 for the letters of each row, whatever their names and order."""
        return unordered_keys(self.sequences.digests()[self.members])

    def families(self, identity: float) -> np.ndarray:
        """A uint64 for each sequence, shared by those over `identity` identical."""
        # Sorted by digest, so that clusters do not depend on the order of the file.
        digests = self.sequences.digests()
        order = np.argsort(digests)
        families = np.empty_like(digests)
        families[order] = digests[order][cluster(self.sequences.take(order), identity)]
        return families


def unordered_keys(keys: np.ndarray) -> np.ndarray:
    """One uint64 for each row of `keys`, the same for any order of its columns."""
    return mixed(keys.ravel(), GOLDEN).reshape(keys.shape).sum(axis=1, dtype=np.uint64)
