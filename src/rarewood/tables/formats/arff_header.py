"""The headers of Weka's ARFF and of KEEL, with the label conventions of Mulan and MEKA."""

import re
from dataclasses import dataclass, field, replace
from pathlib import Path
from xml.etree import ElementTree

from rarewood.errors import RarewoodError
from rarewood.tables.formats.textfile import BadLine, TextFile, decoded
from rarewood.tables.header import Header, Kind, Names, check_names, check_width, some

# Weka escapes a quote with a backslash; files that began as CSV double it.
QUOTED = r"""'(?:[^'\\]++|\\.|'')*+'|"(?:[^"\\]++|\\.|"")*+\""""
_VALUE = re.compile(rf"[ \t]*+({QUOTED}|[^,%]*+)[ \t]*+(,|%|\Z)")
_ATTRIBUTE = re.compile(rf"({QUOTED}|[^\s{{]+)\s*(\{{.*|[a-zA-Z]*)")
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}
_KINDS = {
    **dict.fromkeys(("numeric", "real", "integer"), Kind.NUMBER),
    "string": Kind.TEXT,
    "date": Kind.DATE,
}


def unquoted(token: str) -> str:
    if token[:1] not in ("'", '"'):
        return token.strip()
    if not re.fullmatch(QUOTED, token):
        raise ValueError(f"the quote in {token[:40]} is not closed, or text follows it")
    escape = rf"(?:\\|{token[0]})(.)"
    return re.sub(escape, lambda match: _ESCAPES.get(match[1], match[1]), token[1:-1])


def split_values(text: str) -> list[str]:
    """Comma-separated values without their quotes, up to a % comment. May raise `ValueError`."""
    if not re.search("['\"%]", text):
        return [value.strip() for value in text.split(",")]
    values, at = [], 0
    while match := _VALUE.match(text, at):
        values.append(unquoted(match[1]))
        if match[2] != ",":
            break
        at = match.end()
    return values


@dataclass
class Declarations:
    """What a header declares, and the offset at which its data starts."""

    path: str
    relation: str = ""
    names: list[str] = field(default_factory=list)
    kinds: list[Kind] = field(default_factory=list)
    levels: dict[str, tuple[str, ...]] = field(default_factory=dict)
    inputs: list[str] = field(default_factory=list)
    outputs: list[str] = field(default_factory=list)
    end: int = 0

    @classmethod
    def read(cls, file: TextFile) -> "Declarations":
        found = cls(file.path)
        for offset, data in file.chunks(0, None, 1 << 16):
            with file.locating(offset):
                if found._read_chunk(data):
                    break
            check_width(len(found.names), file.path)
        if not found.names:
            raise RarewoodError(f"{file.path} declares no @attribute")
        return found

    def _read_chunk(self, data: bytes) -> bool:
        """Whether the header ends in this chunk."""
        pieces = data.split(b"\n")
        for line, piece in enumerate(pieces):
            self.end += len(piece) + (line < len(pieces) - 1)
            piece = piece.removeprefix(b"\xef\xbb\xbf").strip()
            if not piece or piece.startswith(b"%"):
                continue
            try:
                match = re.fullmatch(r"@+([a-zA-Z]+)\s*(.*)", decoded(piece), re.S)
                if match is None:
                    raise ValueError("expected @attribute or @data")
                if match[1].lower() == "data":
                    return True
                self._declare(match[1].lower(), match[2])
            except (BadLine, ValueError) as error:
                raise BadLine(line, getattr(error, "problem", str(error))) from None
        return False

    def _declare(self, keyword: str, rest: str) -> None:
        if keyword == "relation":
            self.relation = rest
        elif keyword in ("input", "inputs"):
            self.inputs += filter(None, split_values(rest))
        elif keyword in ("output", "outputs"):
            self.outputs += filter(None, split_values(rest))
        elif keyword != "attribute" or (match := _ATTRIBUTE.match(rest)) is None:
            raise ValueError(f"@{keyword[:40]} is not understood; expected @attribute NAME TYPE")
        elif match[2].startswith("{"):
            inside = re.match(rf"\{{((?:(?<=[{{,\s])(?:{QUOTED})|[^}}])*+)\}}", match[2])
            if inside is None:
                raise ValueError("the list of values has no closing brace")
            values = split_values(inside[1].replace("%", "\0"))
            self._add(match[1], Kind.NOMINAL)
            self.levels[self.names[-1]] = tuple(value.replace("\0", "%") for value in values)
        elif match[2].lower() in _KINDS:
            self._add(match[1], _KINDS[match[2].lower()])
        else:
            raise ValueError(
                f"the type {match[2][:40]!r} is not one of numeric, string, date and {{a, b}}"
            )

    def _add(self, name: str, kind: Kind) -> None:
        self.names.append(unquoted(name))
        self.kinds.append(kind)

    def header(self, label_file: Path | None) -> Header:
        """The labels are KEEL's outputs, those of Mulan's file, or those of MEKA's `-C n`."""
        names = tuple(self.names)
        check_names(names, self.path)
        header = Header(self.path, names, tuple(self.kinds))
        if self.inputs:
            inputs = self._positions(self.inputs, "@inputs")
            others = set(range(len(names) if self.outputs else len(names) - 1)).difference(inputs)
            header = header.with_kind(Kind.IGNORED, others)
        if self.outputs:
            return replace(header, labels=self._positions(self.outputs, "@outputs"))
        if label_file is not None:
            labels = self._positions(_mulan_labels(label_file), str(label_file))
            note = f"The labels are those of {label_file.name}."
            return replace(header, labels=tuple(sorted(labels)), notes=(note,))
        option = re.search(r":.*?-C\s+(-?[0-9]{1,7})", self.relation)
        if option is None or not 0 < abs(count := int(option[1])) < len(names):
            return header
        if "weka.filters.unsupervised.attribute.Re" in self.relation:  # Remove, Reorder
            return replace(
                header,
                label_doubt=f"{self.path} says -C {count}, but Weka's filters have moved its "
                "columns since; give Mulan's XML file with --header, or name the labels",
            )
        everything = range(len(names))
        return replace(
            header, labels=tuple(everything[:count] if count > 0 else everything[count:])
        )

    def _positions(self, wanted: list[str], who: str) -> tuple[int, ...]:
        names = Names(self.names, self.path)
        if absent := [name for name in wanted if names.get(name) is None]:
            raise RarewoodError(f"{who} names {some(absent)}, which {self.path} does not declare")
        return tuple(dict.fromkeys(j for j in map(names.get, wanted) if j is not None))


def mulan_file(path: str) -> Path | None:
    """Mulan keeps `emotions.xml` beside `emotions.arff` and `emotions-train.arff`."""
    stem = re.sub(r"(?i)\.arff(\.\w+)?$", "", Path(path).name)
    for name in (stem, re.sub(r"[-_](train|test)\w*$", "", stem)):
        beside = Path(path).with_name(f"{name}.xml")
        if beside.is_file() and b"<labels" in TextFile(str(beside)).peek(4096):
            return beside
    return None


def _mulan_labels(path: Path) -> list[str]:
    try:
        labels = [node.attrib["name"] for node in ElementTree.parse(path).iterfind(".//{*}label")]
    except (ElementTree.ParseError, KeyError) as error:
        raise RarewoodError(f"{path} is not a Mulan list of labels: {error}") from None
    if not labels:
        raise RarewoodError(f"{path} names no label")
    return labels
