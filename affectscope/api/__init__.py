"""The names that notebooks use, with DataFrames at the edge."""
