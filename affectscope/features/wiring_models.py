"""The stages that feed the models."""

from affectscope.features.context import CONTEXT_STAGES
from affectscope.features.context_raw import RawValueStage
from affectscope.stream.signals import PHYSIOLOGY

STAGES = {signal: [RawValueStage] for signal in PHYSIOLOGY}
FRAME_STAGES = CONTEXT_STAGES
