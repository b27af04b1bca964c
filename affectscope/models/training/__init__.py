"""Fitting and cross-validation. Nothing here is needed to run a model."""
