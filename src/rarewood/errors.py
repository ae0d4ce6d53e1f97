"""The one exception that users are meant to see."""


class RarewoodError(ValueError):
    """Bad input or settings. The message names the offending value and the remedy."""
