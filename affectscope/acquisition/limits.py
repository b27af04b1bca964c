"""The most that a stream or a file may ask for. Each limit lies well above what labs bring."""

MOST_STREAMS = 1000
MOST_CHANNELS = 4096
LOWEST_RATE_HZ, HIGHEST_RATE_HZ = 1e-3, 1e6
MOST_HEADER_BYTES = 4 << 20
DEEPEST_XML = 50
MOST_TEXT_CHUNK_BYTES = 32 << 20  # chunks of numbers are read piece by piece, and may have any size
MOST_LINE_BYTES = 1 << 20
MOST_SMALL_TABLE_BYTES = 256 << 20
LARGEST_STAMP_S = 1e11  # Unix time in seconds is far below it
LONGEST_DAYS = 7
LONGEST_RECORDING_S = LONGEST_DAYS * 86400.0
