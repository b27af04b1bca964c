"""Windows, the terminal view and reports."""
