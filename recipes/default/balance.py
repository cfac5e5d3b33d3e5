"""Each recording's chance of being drawn."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence

from source_table import Record, table

FULL_BAND_HZ = 11_000
_SPEECH_SHARES = {
    "studio": 0.12,
    "English sentences": 0.305,
    "English words": 0.04,
    "other sentences": 0.28,
    "other words": 0.14,
    "whisper": 0.03,
    "singing": 0.055,
    "high": 0.012,
    "shouting": 0.009,
    "low": 0.004,
    "laughter": 0.005,
}
_NOISE_SHARES = {"places": 0.30, "music": 0.08, "voice-like": 0.10, "things": 0.52}


def weighted_speech(records: Sequence[Record]) -> list[Record]:
    return _pooled(records, _speech_pool, _SPEECH_SHARES, ("language", "source", "speaker"))


def weighted_noise(records: Sequence[Record]) -> list[Record]:
    families = {row["kind"]: row["family"] for row in table("noise-kinds.tsv")} | {"music": "music"}
    levels = ("kind", "source", "recording")
    return _pooled(records, lambda record: families[record["kind"]], _NOISE_SHARES, levels)


def weighted_rooms(records: Sequence[Record]) -> list[Record]:
    return list(_shared_out(records, 1, ("source", "place")))


def full_band(records: Sequence[Record]) -> list[Record]:
    """Those with treble, the more likely the higher they reach."""
    return [
        record | {"weight": record["weight"] * (min(record["bandwidth_hz"], 20_000) / 20_000) ** 3}
        for record in records
        if record["bandwidth_hz"] >= FULL_BAND_HZ
    ]


def grouped(records: Sequence[Record], key: Callable[[Record], str]) -> dict[str, list[Record]]:
    groups = defaultdict(list)
    for record in records:
        groups[key(record)].append(record)
    return groups


def seconds(records: Sequence[Record]) -> float:
    return sum(float(record["seconds"]) for record in records)


def _speech_pool(record: Record) -> str:
    if record["kind"] not in ("sentences", "words"):
        return str(record["kind"])
    if record["source"] == "ms-snsd":
        return "studio"
    return f"{'English' if record['language'] == 'en' else 'other'} {record['kind']}"


def _pooled(
    records: Sequence[Record],
    pool_of: Callable[[Record], str],
    shares: Mapping[str, float],
    levels: Sequence[str],
) -> list[Record]:
    pools = grouped(records, pool_of)
    return [record for name in pools for record in _shared_out(pools[name], shares[name], levels)]


def _shared_out(records: Sequence[Record], share: float, levels: Sequence[str]) -> Iterator[Record]:
    """At each level a group counts by the square root of its length."""
    if not levels:
        total = seconds(records)
        yield from (record | {"weight": share * record["seconds"] / total} for record in records)
        return
    groups = grouped(records, lambda record: record[levels[0]]).values()
    total = sum(seconds(group) ** 0.5 for group in groups)
    for group in groups:
        yield from _shared_out(group, share * seconds(group) ** 0.5 / total, levels[1:])
