"""Valence and arousal from the shape of a skin conductance response, after Wei et al. 2016."""
