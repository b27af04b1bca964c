from affectscope.features.eda import EdaStage
from affectscope.features.scr_rate import ScrRateStage

STAGES = {"eda": [EdaStage, ScrRateStage]}
