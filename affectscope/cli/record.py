import contextlib
import os
from pathlib import Path
from typing import TYPE_CHECKING

import click

from affectscope.cli.options import PATH
from affectscope.cli.session_options import duration_option, session_options
from affectscope.errors import AffectscopeError

if TYPE_CHECKING:
    from affectscope.session.options import SessionOptions


@click.command()
@click.option("--out", type=PATH, help="The XDF file to write. With --remote, a script may name it instead.")
@duration_option
@session_options
@click.option("--window", type=click.Choice(["full", "overlay"]), help="Open the participant's window.")
@click.option("--screen", type=click.IntRange(1), metavar="N", help="The screen for that window.")
def record(
    out: Path | None,
    duration_s: float | None,
    window: str | None,
    screen: int | None,
    options: "SessionOptions",
) -> None:
    """Record LSL streams and predictions, without a window."""
    if out is None and not options.study.remote.enabled:
        raise click.UsageError(
            "Name the recording with --out FILE.xdf, or let a script name it with --remote."
        )
    if out and os.path.lexists(out):
        raise AffectscopeError(
            f"{out} exists already, and a recording never replaces a file. Choose another name."
        )
    if out and not out.parent.is_dir():
        raise AffectscopeError(f"The folder {out.parent} does not exist. Create it, or choose another.")
    if out and out.suffix.lower() != ".xdf":
        raise AffectscopeError(
            f"A recording is an XDF file. Name it {out.stem}.xdf; `convert` writes other formats."
        )

    from affectscope.session.headless import run_headless
    from affectscope.ui.terminal import Terminal

    name = f"record-{os.getpid()}" if window else None
    with Terminal() as terminal, contextlib.ExitStack() as stack:
        if name:
            from affectscope.ui.participant import close_participant_window, launch_participant_window

            launch_participant_window(name, window == "overlay", screen)
            stack.callback(close_participant_window, name)
        run_headless(options, terminal, out, duration_s, name)
