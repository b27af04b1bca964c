"""What a table of fits comes to: its outcomes, its residuals, and the ANOVA over conditions."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from affectscope.features.lim.fit import PARAMETERS, Outcome
from affectscope.models.wei.anova import anova

Row = Mapping[str, Any]


def summarise_fits(rows: Sequence[Row]) -> dict[str, Any]:
    outcomes = Counter(row["outcome"] for row in rows)
    fitted = [row for row in rows if row["outcome"] == Outcome.FITTED]
    unusable = (row for row in rows if row["outcome"] in (Outcome.BAD_SIGNAL, Outcome.FAILED))
    reasons = Counter((row["outcome"], row.get("reason", "")) for row in unusable)
    tests = {name: _test(fitted, name) for name in PARAMETERS}
    # A trial without a response has an amplitude, of zero.
    tests |= {name: _test(rows, name) for name in ("amplitude_us", "latency_s")}
    return {
        "rows": len(rows),
        "outcomes": {str(outcome): outcomes[outcome] for outcome in Outcome},
        "fitted_share": len(fitted) / len(rows),
        "reasons": [{"outcome": kind, "reason": why, "rows": n} for (kind, why), n in reasons.most_common()],
        "residual_rms_us": _spread(fitted, "residual_rms_us"),
        "r_squared": _spread(fitted, "r_squared"),
        "anova": {name: test for name, test in tests.items() if test},
    }


def _spread(rows: Sequence[Row], name: str) -> dict[str, float] | None:
    values = [row[name] for row in rows if isinstance(row.get(name), int | float)]
    if not values:
        return None
    return dict(zip(("p10", "median", "p90"), np.quantile(values, [0.1, 0.5, 0.9]).tolist(), strict=True))


def _test(rows: Sequence[Row], name: str) -> dict[str, Any] | None:
    rows = [row for row in rows if row.get(name) is not None]
    if not rows:
        return None
    values = np.array([row[name] for row in rows], np.float64)
    conditions = np.array([row["condition"] for row in rows])
    people = np.array([row.get("participant") or row.get("file") or "" for row in rows])
    test = anova(values, conditions)
    if test["f"] is None:
        return None
    means = {str(each): float(values[conditions == each].mean()) for each in np.unique(conditions)}
    within_people = anova(values, conditions, people) if len(set(people)) > 1 else None
    return test | {"means": means, "within_people": within_people}
