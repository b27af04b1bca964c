"""Messages, signal names and units, ring buffers, the clock and decimation."""
