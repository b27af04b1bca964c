"""The stages that feed the models."""

from affectscope.features.context_eda import EdaContext

FRAME_STAGES = [EdaContext]
