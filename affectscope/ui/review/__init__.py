"""The review page: a recording on screen, with its scores, edits and exports."""
