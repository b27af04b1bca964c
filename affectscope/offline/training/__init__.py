"""Trains and evaluates models on recordings and row tables."""
