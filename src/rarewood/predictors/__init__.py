"""Fitted models as plain arrays, and the model file. Nothing here imports scikit-learn."""
