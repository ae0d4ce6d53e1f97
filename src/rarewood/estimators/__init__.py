"""The public scikit-learn classes: parameters in, a call to the method, results out."""
