"""What `train` and `evaluate` share: the options that make a recipe, and their progress."""

import functools
import sys
from collections.abc import Callable
from typing import Any

import click

REGRESSOR_HELP = (
    "default, least-squares, ridge, polynomial, pls, svr, forest, boosting, network, ensemble, "
    "baseline (least squares from the raw values) or baseline-intercepts (the same, with one a stimulus)."
)


def recipe_options(command: Callable[..., None]) -> Callable[..., None]:
    """Gathers them into one `recipe` argument, whose regressor the command sets."""

    @click.option("--signals", multiple=True, metavar="eda,ecg,...", help="The inputs.  [default: eda]")
    @click.option(
        "--fallback",
        "fallbacks",
        multiple=True,
        metavar="eda,...",
        help="Add a variant on these signals, for when a sensor is lost. Repeat for several.",
    )
    @click.option(
        "--feature", "extras", multiple=True, metavar="COLUMN", help="Add a column of `features` as an input."
    )
    @click.option("--raw-values", is_flag=True, help="Use the signals' raw values instead of their features.")
    @click.option(
        "--known-stimulus",
        is_flag=True,
        help="Also use which stimulus is playing, with other people's ratings of it.",
    )
    @functools.wraps(command)
    def with_recipe(
        signals: tuple[str, ...],
        fallbacks: tuple[str, ...],
        extras: tuple[str, ...],
        raw_values: bool,
        known_stimulus: bool,
        **others: Any,
    ) -> None:
        from affectscope.models.training.recipe import Recipe, parse_signals

        recipe = Recipe(
            signals=parse_signals(signals),
            fallbacks=tuple(filter(None, (parse_signals([text]) for text in fallbacks))),
            extra_features=tuple(listed(extras)),
            raw_values=raw_values,
            known_stimulus=known_stimulus,
        )
        command(recipe=recipe, **others)

    return with_recipe


def listed(texts: tuple[str, ...], everything: tuple[str, ...] = ()) -> list[str]:
    """The names in an option that may be repeated or hold commas; `all` stands for `everything`."""
    names = [name for text in texts for name in text.replace(",", " ").split()]
    return list(everything if everything and "all" in names else dict.fromkeys(names))


def show_progress(title: str, done: int, total: int) -> None:
    line = f"{title}: {done} of {total}"
    if sys.stderr.isatty():
        click.echo(f"\r{line}", nl=done == total, err=True)
    elif done and (done == total or done % max(1, total // 4) == 0):
        click.echo(line, err=True)
