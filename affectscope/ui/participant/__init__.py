"""The rating grid that the participant sees."""
