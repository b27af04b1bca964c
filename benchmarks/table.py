"""A row of the speed table."""

from typing import NamedTuple


class Row(NamedTuple):
    work: str
    ours: str
    beside: str
    target: str
    is_met: bool

    def markdown(self):
        return f"| {self.work} | {self.ours} | {self.beside} | {self.target} | {'yes' if self.is_met else 'no'} |"


HEADING = "| Work | Affectscope | Beside it | Target | Met |\n|---|---|---|---|---|"
