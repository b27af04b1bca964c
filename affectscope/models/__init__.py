"""Regressors, model files, metrics and statistical analyses, on arrays alone."""
