"""A row of the speed table."""

from typing import NamedTuple


class Row(NamedTuple):
    work: str
    ours: str
    beside: str
    target: str
    is_met: bool

    def markdown(self):
        return f"| {' | '.join(self[:-1])} | {'yes' if self.is_met else 'no'} |"


HEADING = "| Work | Affectscope | Beside it | Target | Met |\n|---|---|---|---|---|"
