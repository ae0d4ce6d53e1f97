"""What a user can say about sequences beyond where they are."""

import os
from collections.abc import Sequence
from dataclasses import dataclass

from rarewood.errors import RarewoodError


@dataclass(frozen=True)
class SequenceOptions:
    labels: str | os.PathLike[str] | None = None  # a table, "headers" or "files"; None: judge
    pairs: str | os.PathLike[str] | None = None
    pssm: str | os.PathLike[str] | None = None  # a folder with a profile for each protein
    part: str | None = None  # of an iLearn file: "training", "testing" or "all"; None: by the job
    alphabet: str = "auto"
    encoders: str | Sequence[str] = "auto"
    identity: float = 0.8  # sequences more alike than this are held out together

    def __post_init__(self) -> None:
        if self.part not in (None, "training", "testing", "all"):
            raise RarewoodError(f"--part must be training, testing or all, not {self.part!r}")
        if self.labels is not None and self.pairs is not None:
            raise RarewoodError("give --labels or --pairs; the table of pairs holds their labels")
