"""Systems compared on the recordings that they share, by paired differences."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from secli.errors import unknown_name
from secli.manifest import ANY_FIELDS, Record, recording_in
from secli.metrics.names import METRICS
from secli.metrics.summary import mean_difference
from secli.report.selection import group_key, groups_of

DIFFERENCE_PREFIX = "Δ "

type _Key = tuple[str, ...]


class UnpairedError(Exception):
    """The message says why these records give no differences."""


@dataclass(frozen=True)
class Comparison:
    field: str
    """Tells the systems apart."""
    within: Sequence[str]
    """Two records pair up if they have the same id, and agree in these fields."""
    baseline: dict[_Key, Record]
    shared: set[_Key]
    left_out: dict[str, int]
    """Of each system that has recordings which another lacks, their number."""

    @classmethod
    def of(
        cls, records: Sequence[Record], field: str, first: str | None, by: Sequence[str]
    ) -> Comparison:
        """The baseline is the system called `first`, or else the one that comes first."""
        within = [name for name in by if name != field]
        groups = groups_of(filter(_is_scored, records), [field])
        systems = {name: _by_key(name, group, within) for (name,), group in groups.items()}
        if first is not None and first not in systems:
            raise unknown_name(field, first, systems)
        if not systems:
            raise UnpairedError("no record has a score")
        shared = set.intersection(*map(set, systems.values()))
        if not shared:
            raise UnpairedError("0 shared ids, so each mean is of other recordings")
        surplus = {name: len(own) - len(shared) for name, own in systems.items()}
        baseline = systems[next(iter(systems)) if first is None else first]
        return cls(field, within, baseline, shared, {x: n for x, n in surplus.items() if n})

    def covers(self, record: Record) -> bool:
        """A record without scores, such as a published figure, is no recording, and stays."""
        return not _is_scored(record) or _key(record, self.within) in self.shared

    def notes(self) -> Iterator[str]:
        if self.left_out:
            dropped = ", ".join(f"{count} of {name}" for name, count in self.left_out.items())
            yield f"compared on {len(self.shared)} shared ids; left out: {dropped}"

    def added_to(self, row: Record, group: Sequence[Record], unit: str) -> Record:
        """The `row` of this group's means, with a difference after each metric."""
        scored = list(filter(_is_scored, group))
        others = [self.baseline[_key(record, self.within)] for record in scored]
        is_baseline = not scored or scored[0] is others[0]
        longer: Record = {}
        for name, value in row.items():
            longer[name] = value
            if name in METRICS:
                paired = [other.get(name) for other in others]
                mean = None if is_baseline else mean_difference(scored, name, paired, unit)
                longer[DIFFERENCE_PREFIX + name] = mean and mean._replace(signed=True)
        if self.left_out and "count" in row and scored:
            longer["count"] = f"{len(scored)} shared ids"
        return longer


def _is_scored(record: Record) -> bool:
    return any(metric in record for metric in METRICS)


def _name(record: Record) -> str | None:
    return recording_in(record, ANY_FIELDS) if record.get("id") is None else str(record["id"])


def _key(record: Record, within: Sequence[str]) -> _Key:
    return (*group_key(record, within), _name(record) or "")


def _by_key(system: str, records: Sequence[Record], within: Sequence[str]) -> dict[_Key, Record]:
    keys = [_key(record, within) for record in records]
    if not all(key[-1] for key in keys):
        raise UnpairedError(f"a record of {system} has no id")
    (commonest, count), *_ = Counter(keys).most_common(1)
    if count > 1:
        advice = "--by can name the field that tells them apart"
        raise UnpairedError(f"{count} records of {system} have the id '{commonest[-1]}'; {advice}")
    return dict(zip(keys, records))
