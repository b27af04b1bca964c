"""One line of the doctor's report."""

from enum import StrEnum
from typing import NamedTuple


class Verdict(StrEnum):
    OK = "ok"
    WARN = "warn"  # worth a look, but a recording would serve the study
    FAIL = "fail"


class Finding(NamedTuple):
    verdict: Verdict
    check: str
    text: str
    remedy: str = ""  # empty where all is well, or where the text ends in it
