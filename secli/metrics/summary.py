"""Means over many records, with their confidence intervals."""

import math
from collections.abc import Sequence
from statistics import fmean, stdev
from typing import Any, NamedTuple, TypeGuard

from secli.manifest import Record
from secli.metrics.names import METRICS, NOISY_PREFIX


def is_number(value: Any) -> TypeGuard[float]:
    return isinstance(value, int | float) and not isinstance(value, bool) and abs(value) < 1e150


class Mean(NamedTuple):
    value: float
    margin: float | None
    """Half of the 95% confidence interval, by Student's t. One value has none."""
    out_of: int | None = None
    """How many values it covers, where that is fewer than a reader would assume."""

    @classmethod
    def of(cls, values: Sequence[float], expected: int = 0) -> Mean | None:
        out_of = len(values) if len(values) < expected else None
        if len(values) < 2:
            return cls(values[0], None, out_of) if values else None
        from scipy.special import stdtrit

        spread = stdev(map(float, values)) / math.sqrt(len(values))
        return cls(fmean(values), float(stdtrit(len(values) - 1, 0.975)) * spread, out_of)

    def __str__(self) -> str:
        small = 0 < max(abs(self.value), self.margin or 0) < 0.01
        digits = ".2g" if small else ",.0f" if abs(self.value) >= 1000 else ".3f"
        text = " ± ".join(format(number, digits) for number in self[:2] if number is not None)
        return text + (f" (of {self.out_of})" if self.out_of else "")


def summarise(records: Sequence[Record]) -> list[Record]:
    """A row for each metric. The noisy input's mean covers only the files that the mean does."""
    rows = []
    for metric in (name for name in METRICS if any(name in record for record in records)):
        scored = [record for record in records if is_number(record.get(metric))]
        row = {"metric": metric, "mean": Mean.of([record[metric] for record in scored])}
        before = NOISY_PREFIX + metric
        if both := [record for record in scored if is_number(record.get(before))]:
            row["noisy"] = Mean.of([record[before] for record in both], len(scored))
            row["gain"] = Mean.of([record[metric] - record[before] for record in both], len(scored))
        unscored = sum(metric in record for record in records) - len(scored)
        rows.append(row | {"files": len(scored), "unscored": unscored})
    return rows
