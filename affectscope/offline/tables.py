"""Writes result tables as CSV."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import polars as pl

from affectscope.output_files import output_file

# Column name to its values: an array or a list. NaN and None both mean absent.
Table = Mapping[str, Any]

# Spreadsheets run a cell that starts like a formula, unless it is a plain number.
_FORMULA = r"^\s*[=+\-@]|^[\t\r]"
_NUMBER = r"^[+-]?\d+\.?\d*$"


def _holds_objects(values: Any) -> bool:
    return getattr(values, "dtype", None) == "object"


def write_table(path: Path, parts: Iterable[Table], overwrite: bool = False) -> int:
    """Write the parts, which share their columns, one below the other. Return the number of rows."""
    rows = 0
    text = pl.col(pl.String)
    is_formula = text.str.contains(_FORMULA) & ~text.str.contains(_NUMBER)
    inert = pl.when(is_formula).then(text.str.replace("^", "'")).when(text != "").then(text).name.keep()
    with output_file(path, overwrite) as scratch, scratch.open("wb") as file:
        for position, part in enumerate(parts):
            # Polars takes an array of Python objects for text only when it is given as a list.
            columns = {
                name: values.tolist() if _holds_objects(values) else values for name, values in part.items()
            }
            frame = pl.DataFrame(columns, nan_to_null=True, strict=False).fill_nan(None).with_columns(inert)
            frame.write_csv(
                file, include_header=position == 0, separator="\t" if path.suffix == ".tsv" else ","
            )
            rows += len(frame)
    return rows
