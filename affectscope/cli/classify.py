from typing import Any

import click

from affectscope.cli import options as shared
from affectscope.cli.analysis_options import row_analysis


@click.command()
@click.argument("files", nargs=-1, type=shared.PATH)
@click.option("--label", required=True, help="The class: a column, stimulus, condition or quadrant.")
@click.option(
    "--group",
    metavar="COLUMN",
    help="Keep rows that share this column in one fold, or `none`. By default: the participant.",
)
@click.option("--folds", type=click.IntRange(2, 100), default=5, show_default=True)
@row_analysis(needs_people=True)
def classify(*rows: Any, **settings: Any) -> Any:
    """Cross-validate a random forest on ARFF, CSV or recordings."""
    from affectscope.models.clustering.classify import classify_rows

    return classify_rows(*rows, **settings)
