"""A recording of any file format, as the messages that a live session would have seen."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from affectscope.stream.messages import Assign, LogEntry, Message, StreamHeader

LONGEST_CHUNK_S = 60.0


@dataclass(frozen=True)
class Recording:
    """`messages()` reads the file from its start, in bounded memory.

    It yields each header before its stream's other messages, and the streams' chunks side by side in
    time, none longer than `LONGEST_CHUNK_S`, with markers ahead of the samples that they fall among.
    """

    path: Path
    format: str
    streams: tuple[StreamHeader, ...]
    start_s: float  # the first sample of any stream, on the recorder's clock; 0 for tables
    end_s: float | None  # the last sample, where it is known without reading the file through
    messages: Callable[[], Iterator[Message]]
    log: tuple[LogEntry, ...] = ()  # what an Affectscope session noted
    assignments: tuple[Assign, ...] = ()  # those among its messages
    participant: str = ""  # where the file or its layout says whose it is
    warnings: tuple[str, ...] = ()
    # Every file that it is read from, where `path` is not the only one.
    files: tuple[Path, ...] = field(default=(), kw_only=True)

    @property
    def is_simulated(self) -> bool:
        return any(stream.simulated for stream in self.streams)

    def logged(self, kind: str) -> LogEntry | None:
        """The first log entry of this kind."""
        return next((entry for entry in self.log if entry.kind == kind), None)

    @property
    def session(self) -> Mapping[str, Any]:
        """What made the recording: `software`, `model` (`name`, `sha256`), `settings`, `trial_rules`."""
        entry = self.logged("session")
        return entry.details if entry else {}
