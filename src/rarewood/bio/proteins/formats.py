"""The text formats of structure prediction: PSIPRED's .ss2 in, and CASP's RR out."""

import textwrap

import numpy as np

from rarewood.bio.profiles import AnyPath, read_text
from rarewood.bio.proteins.chain import CONTACT_DISTANCE, Chain
from rarewood.bio.proteins.precision import likeliest
from rarewood.errors import RarewoodError
from rarewood.outputs import atomic

_LINES_A_WRITE = 1 << 16


def read_ss2(path: AnyPath, sequence: str) -> str:
    """PSIPRED's H, E or C for each residue of `sequence`."""
    letters, states = [], []
    for number, line in enumerate(read_text(path).upper().splitlines(), 1):
        fields = line.split()
        if not fields or not fields[0].isdigit():
            continue
        if len(fields) < 3 or fields[2] not in ("H", "E", "C"):
            raise RarewoodError(
                f"{path}, line {number}: expected a position, a residue and H, E or C, "
                "as in PSIPRED's .ss2"
            )
        letters.append(fields[1])
        states.append(fields[2])
    if "".join(letters) != sequence:
        raise RarewoodError(
            f"{path} predicts {len(letters)} residues ({''.join(letters[:20])}...) that are not "
            f"the profile's {len(sequence)} ({sequence[:20]}...); run PSIPRED on the same sequence"
        )
    return "".join(states)


def write_rr(
    path: AnyPath, chain: Chain, probability: np.ndarray, method: str, top: int | None = None
) -> None:
    """Write a contact map (L, L) as CASP RR: the `top` likeliest pairs, or all, numbered from 1."""
    i, j = likeliest(probability, top)
    header = [
        "PFRMAT RR",
        f"TARGET {'_'.join(chain.id.split())}",
        f"METHOD Rarewood {method}, from a sequence profile",
        "MODEL 1",
        *textwrap.wrap(chain.sequence, 50),
    ]
    with atomic(path) as scratch, scratch.open("w", encoding="utf-8") as file:
        file.write("\n".join(header) + "\n")
        for start in range(0, len(i), _LINES_A_WRITE):
            some = i[start : start + _LINES_A_WRITE], j[start : start + _LINES_A_WRITE]
            rows = zip(*(column.tolist() for column in (*some, probability[some])), strict=True)
            file.writelines(f"{a + 1} {b + 1} 0 {CONTACT_DISTANCE:g} {p:.6f}\n" for a, b, p in rows)
        file.write("END\n")
