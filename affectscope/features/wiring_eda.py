from affectscope.features.eda import EdaStage
from affectscope.features.emg import EmgStage
from affectscope.features.scr_rate import ScrRateStage
from affectscope.features.skt import SktStage

STAGES = {
    "eda": [EdaStage, ScrRateStage],
    "skt": [SktStage],
    "emg_zygo": [EmgStage],
    "emg_coru": [EmgStage],
    "emg_trap": [EmgStage],
}
