"""The one exception that users are meant to see, and how their own text is shown to them."""


class RarewoodError(ValueError):
    """Bad input or settings. The message names the offending value and the remedy."""


def printable(text: object) -> str:
    """The text with control characters spelt out, so that a file cannot steer the terminal."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in str(text))
