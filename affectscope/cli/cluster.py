from typing import Any

import click

from affectscope.cli import options as shared
from affectscope.cli.analysis_options import row_analysis


@click.command()
@click.argument("files", nargs=-1, type=shared.PATH)
@click.option("--label", help="The class to compare with: a column, stimulus, condition or quadrant.")
@click.option(
    "--clusters",
    type=click.IntRange(2, 200),
    help="How many K-means and EM look for. By default: one a class, or else the suggested number.",
)
@click.option(
    "--eps", type=shared.NumberRange(0, 1e9, min_open=True), help="DBSCAN's radius, in standard deviations."
)
@click.option("--min-samples", type=click.IntRange(1), help="The neighbours that make a core row in DBSCAN.")
@row_analysis(needs_people=False)
def cluster(*rows: Any, **settings: Any) -> Any:
    """Cluster ARFF, CSV or recordings with K-means, DBSCAN and EM."""
    from affectscope.models.clustering.cluster import cluster_rows

    return cluster_rows(*rows, **settings)
