"""Writes result tables as CSV."""

import io
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import polars as pl

from affectscope.acquisition.compressed import binary_output
from affectscope.errors import AffectscopeError
from affectscope.output_files import check_output

# Column name to its values: an array or a list. NaN and None both mean absent.
Table = Mapping[str, Any]

# Spreadsheets run a cell that starts like a formula, unless it is a plain number.
_FORMULA = r"^\s*[=+\-@]|^[\t\r]"
_NUMBER = r"^[+-]?\d+\.?\d*$"
_OTHER_FORMATS = (
    *(".xlsx", ".xls", ".ods", ".sav", ".mat", ".parquet", ".json", ".html", ".arff"),
    *(".xdf", ".xdfz", ".acq", ".model"),
)


def check_table_output(path: Path, overwrite: bool = False, inputs: Iterable[Path] = ()) -> None:
    if _suffix(path) in _OTHER_FORMATS:
        raise AffectscopeError(
            f"This table is written as text, which the name {path.name} would hide. End it in .csv or .tsv."
        )
    check_output(path, overwrite, inputs)


def _suffix(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def _holds_objects(values: Any) -> bool:
    return getattr(values, "dtype", None) == "object"


def write_table(path: Path, parts: Iterable[Table], overwrite: bool = False) -> int:
    """Write the parts, which share their columns, one below the other. Return the number of rows."""
    rows = 0
    text = pl.col(pl.String)
    is_formula = text.str.contains(_FORMULA) & ~text.str.contains(_NUMBER)
    inert = pl.when(is_formula).then(text.str.replace("^", "'")).when(text != "").then(text).name.keep()
    separator = "\t" if _suffix(path) == ".tsv" else ","
    check_table_output(path, overwrite)
    with binary_output(path, overwrite) as file:
        for position, part in enumerate(parts):
            # Polars takes an array of Python objects for text only when it is given as a list.
            columns = {
                name: values.tolist() if _holds_objects(values) else values for name, values in part.items()
            }
            frame = pl.DataFrame(columns, nan_to_null=True, strict=False).fill_nan(None).with_columns(inert)
            # Given the file itself, Polars would write past the compressor.
            frame.write_csv(buffer := io.BytesIO(), include_header=position == 0, separator=separator)
            file.write(buffer.getbuffer())
            rows += len(frame)
    return rows
