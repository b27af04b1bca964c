"""The event-related SCR analysis of recordings, from onsets to the regression."""
