import click

from affectscope.cli.session_options import duration_option


@click.command()
@click.option("--headless", is_flag=True, help="Print the predictions, and open no window.")
@duration_option
def demo(headless: bool, duration_s: float | None) -> None:
    """Watch a simulated participant, sent through LSL. Nothing leaves this computer."""
    from affectscope.session.options import SessionOptions

    options = SessionOptions(is_demo=True)
    if headless:
        from affectscope.session.headless import run_headless
        from affectscope.session.interrupts import Interrupts
        from affectscope.ui.terminal import Terminal

        with Interrupts() as interrupts, Terminal(is_demo=True) as terminal:
            run_headless(options, terminal, interrupts, duration_s=duration_s)
    else:
        from affectscope.ui.monitor import run_monitor

        run_monitor(options, duration_s)
