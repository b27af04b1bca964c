"""What a session is started with."""

from dataclasses import dataclass, field
from pathlib import Path

from affectscope.acquisition.map_rule import MapRule
from affectscope.acquisition.study import Study


@dataclass(frozen=True)
class SessionOptions:
    """The study holds the streams, peers, model, threshold and remote control, with options folded in."""

    study: Study = field(default_factory=Study)
    study_path: Path | None = None
    map_rules: tuple[MapRule, ...] = ()  # these win over the study's
    trial_model_path: Path | None = None
    participant: str = ""
    publish: bool = False
    is_demo: bool = False  # it brings its own simulated participant, and sees no other stream
