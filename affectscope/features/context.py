"""Which columns a model reads of each signal."""

from typing import NamedTuple

from affectscope.features.context_eda import EdaContext

# Raised whenever a column that models read changes its meaning, so that older model files are refused.
FEATURE_VERSION = 1


class ModelInputs(NamedTuple):
    features: tuple[str, ...]
    level: str  # the column that is held against the training range, and that identifies a recording


MODEL_INPUTS = {"eda": ModelInputs(tuple(column.name for column in EdaContext.columns[1:]), "eda_us")}
