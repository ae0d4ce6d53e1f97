"""The one exception that users are meant to see, and how their own text is shown to them."""

from numbers import Integral
from typing import NoReturn


class RarewoodError(ValueError):
    """Bad input or settings. The message names the offending value and the remedy."""


def printable(text: object) -> str:
    """The text with control characters spelt out, so that a file cannot steer the terminal."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in str(text))


def is_count(value: object, least: int) -> bool:
    return isinstance(value, Integral) and int(value) >= least


def refuse(name: str, value: object, wanted: str) -> NoReturn:
    """Refuse a setting's value."""
    raise RarewoodError(f"{name} must be {wanted}, not {value!r}")
