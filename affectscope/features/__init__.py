"""Causal stages that turn samples into 20 Hz measures, events and signal quality."""
