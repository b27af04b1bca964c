"""Which stages run on which signal."""

from collections.abc import Collection

from affectscope.features.stage import Column, FrameStage, Stage
from affectscope.stream.signals import PHYSIOLOGY

# Each signal's stages run in this order.
STAGES: dict[str, list[type[Stage]]] = {signal: [] for signal in PHYSIOLOGY}
FRAME_STAGES: list[type[FrameStage]] = []


def _built_in() -> None:
    import importlib
    import pkgutil

    from affectscope import features

    for module in pkgutil.iter_modules(features.__path__):
        if module.name.startswith("wiring_"):
            wiring = importlib.import_module(f"affectscope.features.{module.name}")
            for signal, stages in getattr(wiring, "STAGES", {}).items():
                STAGES[signal] += stages
            FRAME_STAGES.extend(getattr(wiring, "FRAME_STAGES", []))


_built_in()


def signal_columns(signal: str) -> tuple[Column, ...]:
    """A signal's quality, its sensor count, then the columns of its stages."""
    return (
        Column(f"{signal}_quality", "good, doubtful or bad"),
        Column(f"{signal}_sensor", "how often the sensor has been replaced", is_internal=True),
        *(column for stage in STAGES[signal] for column in stage.columns(signal)),
    )


def all_columns() -> list[Column]:
    of_signals = [column for signal in STAGES for column in signal_columns(signal)]
    return of_signals + [column for stage in FRAME_STAGES for column in stage.columns]


def frame_stages_for(
    signals: Collection[str], features: Collection[str] | None = None
) -> list[type[FrameStage]]:
    """The frame stages that these signals feed; with `features`, only those needed to compute them."""
    stages = [stage for stage in FRAME_STAGES if any(signal in signals for signal in stage.signals)]
    if features is None:
        return stages
    wanted, needed = set(features), []
    for stage in reversed(stages):
        if any(column.name in wanted for column in stage.columns):
            wanted.update(stage.inputs)
            needed.append(stage)
    return needed[::-1]


def public_columns(signals: Collection[str]) -> list[Column]:
    """The columns that tables show for these signals."""
    columns = [column for signal in STAGES if signal in signals for column in signal_columns(signal)]
    columns += [column for stage in frame_stages_for(signals) for column in stage.columns]
    return [column for column in columns if not column.is_internal]
