"""What every fitted model does: turn rows into class scores."""

import numpy as np

from rarewood.plain import Plain
from rarewood.tables.batch import Matrix


class Scorer(Plain):
    """A fitted model as plain arrays."""

    def scores(self, X: Matrix) -> np.ndarray:
        """Uncalibrated class shares (n_rows, n_classes), each row adding up to 1.

        `X` has all the schema's features, with level codes for the nominal ones. The call runs
        on one thread, and a row's result does not depend on the other rows.
        """
        raise NotImplementedError

    def check_shape(self, n_features: int, n_classes: int) -> None:
        """Raise through `require` unless the scorer fits a schema of this size."""
        raise NotImplementedError
