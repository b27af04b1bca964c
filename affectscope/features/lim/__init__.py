"""Lim's curve, fitted to the skin conductance after a stimulus."""
