"""How a file is to be read and processed."""

from dataclasses import dataclass, replace
from pathlib import Path

from affectscope.acquisition.map_rule import MapRule
from affectscope.acquisition.recording import Recording
from affectscope.features.stage import FeatureSettings
from affectscope.stream.trials import TrialRules


@dataclass(frozen=True)
class Options:
    """Whatever is left as None comes from the recording itself, or else is the default."""

    rate_hz: float | None = None
    time_unit: str | None = None
    map_rules: tuple[MapRule, ...] = ()
    scr_threshold_us: float | None = None
    trial_rules: TrialRules | None = None
    baseline: str | None = None
    use_edits: bool = True
    model_path: Path | None = None  # the study file's

    def under_study(self, path: Path) -> "Options":
        """These options, with a study file's word wherever they have none."""
        from affectscope.acquisition.study import load_study

        study = load_study(path)
        return replace(
            self,
            map_rules=study.map_rules + self.map_rules,
            scr_threshold_us=self.scr_threshold_us or study.scr_threshold_us,
            trial_rules=study.trial_rules,
            model_path=study.model_path,
        )

    def settings_for(self, recording: Recording) -> FeatureSettings:
        stored = recording.session.get("settings", {}).get("scr_threshold_us")
        threshold_us = self.scr_threshold_us or stored
        return FeatureSettings(float(threshold_us)) if threshold_us else FeatureSettings()

    def trial_rules_for(self, recording: Recording) -> TrialRules:
        rules = self.trial_rules or TrialRules(**recording.session.get("trial_rules", {}))
        return replace(rules, baseline=self.baseline) if self.baseline else rules
