"""Finds what would spoil a lab day, before it does."""
