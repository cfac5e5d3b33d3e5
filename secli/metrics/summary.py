"""Means over many records, with their confidence intervals."""

import math
from collections import defaultdict
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple, TypeGuard

from secli.manifest import Record
from secli.metrics.names import ERROR_RATES, METRICS, NOISY_PREFIX

UNIT = "speaker"
"""Records with the same value of this field are not independent."""


def is_number(value: Any) -> TypeGuard[float]:
    return isinstance(value, int | float) and not isinstance(value, bool) and abs(value) < 1e150


class Mean(NamedTuple):
    value: float
    margin: float | None
    """Half of the 95% confidence interval, by Student's t. One value has none."""
    out_of: int | None = None
    """How many values it covers, where that is fewer than a reader would assume."""
    signed: bool = False

    @classmethod
    def of(
        cls,
        values: Sequence[float],
        expected: int = 0,
        weights: Sequence[float] = (),
        units: Sequence[Hashable] = (),
    ) -> Mean | None:
        """Values of one unit may depend on each other. With one unit, the interval is of it."""
        out_of = len(values) if len(values) < expected else None
        if len(values) < 2:
            return cls(values[0], None, out_of) if values else None
        weights = weights or [1] * len(values)
        total = math.fsum(weights)
        mean = math.fsum(weight * value for weight, value in zip(weights, values)) / total
        shares, residuals = defaultdict[Hashable, float](float), defaultdict[Hashable, float](float)
        apart = units if len(set(units)) > 1 else range(len(values))
        for unit, weight, value in zip(apart, weights, values):
            shares[unit] += weight / total
            residuals[unit] += weight / total * (value - mean)
        return cls(mean, _margin(list(shares.values()), list(residuals.values())), out_of)

    def __str__(self) -> str:
        small = 0 < max(abs(self.value), self.margin or 0) < 0.01
        digits = ".2g" if small else ",.0f" if abs(self.value) >= 1000 else ".3f"
        text = " ± ".join(format(number, digits) for number in self[:2] if number is not None)
        if self.signed:
            text = "−" + text[1:] if text.startswith("-") else "+" + text
        return text + (f" (of {self.out_of})" if self.out_of else "")


def _margin(shares: Sequence[float], residuals: Sequence[float]) -> float:
    """Bell and McCaffrey's cluster-robust interval. For equal shares it is the plain t interval."""
    from scipy.special import stdtrit

    variance = sum(residual**2 / (1 - share) for share, residual in zip(shares, residuals))
    terms = [share**2 / (1 - share) for share in shares]
    crossed = sum(terms) ** 2 - sum(term**2 for term in terms)
    freedom = 1 / (sum(share**2 for share in shares) + crossed)
    return float(stdtrit(freedom, 0.975)) * math.sqrt(variance)


def mean_of(
    records: Sequence[Record], field: str, expected: int = 0, unit: str = UNIT
) -> Mean | None:
    """Over those that have a number there. An error rate counts by the length of its text."""
    scored = [record for record in records if is_number(record.get(field))]
    length = ERROR_RATES.get(field.removeprefix(NOISY_PREFIX), (None, None))[1]
    weights = [record.get(length) for record in scored] if length else []
    return Mean.of(
        [record[field] for record in scored],
        expected,
        [weight if is_number(weight) and 1 <= weight < 1e12 else 1 for weight in weights],
        [n if x.get(unit) is None else str(x[unit]) for n, x in enumerate(scored)],
    )


def mean_difference(
    records: Sequence[Record], field: str, others: Sequence[Any], unit: str = UNIT
) -> Mean | None:
    """Of each record's `field` less the value that `others` pairs it with."""
    differences = [
        record | {field: record[field] - other}
        for record, other in zip(records, others, strict=True)
        if is_number(record.get(field)) and is_number(other)
    ]
    return mean_of(differences, field, len(records), unit)


def unit_note(records: Sequence[Record], unit: str = UNIT) -> list[str]:
    """A line, if the intervals rest on fewer units than there are recordings."""
    count = len({str(record[unit]) for record in records if record.get(unit) is not None})
    if not 1 < count < len({str(record.get("id", n)) for n, record in enumerate(records)}):
        return []
    return [f"the intervals take {count} values of '{unit}' as independent, not every recording"]


def summarise(records: Sequence[Record], unit: str = UNIT) -> list[Record]:
    """A row for each metric. The noisy input's mean covers only the files that the mean does."""
    rows = []
    for metric in (name for name in METRICS if any(name in record for record in records)):
        scored = [record for record in records if is_number(record.get(metric))]
        row = {"metric": metric, "mean": mean_of(scored, metric, unit=unit)}
        before = NOISY_PREFIX + metric
        if noisy := mean_of(scored, before, len(scored), unit):
            gain = mean_difference(scored, metric, [x.get(before) for x in scored], unit)
            row |= {"noisy": noisy, "gain": gain}
        unscored = sum(metric in record for record in records) - len(scored)
        rows.append(row | {"files": len(scored), "unscored": unscored})
    return rows
