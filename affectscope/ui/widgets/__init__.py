"""The theme, and plots that show live data and whole recordings alike."""
