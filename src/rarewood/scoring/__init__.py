"""Folds, metrics, calibration and thresholds: how a model's quality is stated honestly."""
