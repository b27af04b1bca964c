"""Clustering and classification of rows: trials, feature windows or any table."""
