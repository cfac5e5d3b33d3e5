"""The scores of records: of `enhanced`, and of the `noisy` input beside it."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from secli.audio.framing import Samples
from secli.audio.segments import Segment
from secli.data.decode import read_mono, resampled
from secli.errors import SecliError, describe
from secli.executor import choose_executor, core_count
from secli.executor.processes import Processes
from secli.manifest import Record
from secli.metrics import SCORING_RATE, UnscorableError
from secli.metrics.alignment import line_up, shared_part
from secli.metrics.dnsmos import dnsmos
from secli.metrics.lost import lost_share
from secli.metrics.names import (
    DEFAULT_ASR,
    DNSMOS_METRICS,
    ERROR_RATES,
    METRICS,
    NOISY_PREFIX,
    REFERENCE_METRICS,
)
from secli.metrics.quality import NARROW_RATE, perceptual_quality
from secli.metrics.scores import Scores, require_sound

_OF_EACH_RECORDING = (*METRICS, "asr_text", *(errors for errors, _ in ERROR_RATES.values()))
_SCORE_FIELDS = {
    *("unscored", "delay_ms", "clean_asr_text"),
    *(prefix + name for name in _OF_EACH_RECORDING for prefix in ("", NOISY_PREFIX)),
    *(length for _, length in ERROR_RATES.values()),
}


def score_records(
    records: Iterable[Record],
    metrics: Sequence[str] | None,
    jobs: int | None,
    cluster: str | None = None,
    **options: Any,
) -> Iterator[Record]:
    """Each record again, in order. A score that is null has its reason under `unscored`."""
    score = partial(score_record, metrics=metrics, **options)
    modules = [__name__]
    if _has_error_rate(metrics):
        modules.append("secli.metrics.error_rates")
    with choose_executor(cluster, partial(Processes, jobs or core_count(), *modules)) as executor:
        yield from executor.map(score, records, partial(_crashed, metrics=metrics))


def score_record(
    record: Record,
    metrics: Sequence[str] | None,
    align: bool = False,
    skip_noisy: bool = False,
    asr: str = DEFAULT_ASR,
    language: str | None = None,
) -> Record:
    reference = _Recording(record, "clean")
    noisy = _Recording(record, _input_field(record), reference, align)
    enhanced = "enhanced" in record
    estimate = _Recording(record, "enhanced", reference, align) if enhanced else noisy
    result = {key: value for key, value in record.items() if key not in _SCORE_FIELDS}
    reasons = {}
    if _has_error_rate(metrics):
        from secli.metrics.error_rates import ErrorRates

        recordings = {one.field: one for one in (reference, noisy, estimate)}
        rates = ErrorRates(record, lambda field: recordings[field].finite(), asr, language)

    def add(prefix: str, recording: _Recording, metric: str) -> None:
        field = prefix + metric
        try:
            if metric in ERROR_RATES:
                result.update(rates.fields(metric, recording.field, prefix))
            elif metric == "si_snri":
                result[field] = recording.score("si_snr") - noisy.score("si_snr")
            else:
                result[field] = recording.score(metric)
        except UnscorableError as error:
            result[field], reasons[field] = None, str(error)

    metrics = metrics or _default_metrics(record)
    for metric in metrics:
        add("", estimate, metric)
    if _has_input(record) and not skip_noisy:
        for metric in (name for name in metrics if name != "si_snri"):
            add(NOISY_PREFIX, noisy, metric)
    if estimate.delay:
        result["delay_ms"] = estimate.delay * 1000 / SCORING_RATE
    return result | ({"unscored": reasons} if reasons else {})


def _has_input(record: Record) -> bool:
    return "enhanced" in record and bool(record.get(_input_field(record)))


def _input_field(record: Record) -> str:
    return "noisy" if "noisy" in record else "audio"


def _has_error_rate(metrics: Sequence[str] | None) -> bool:
    return any(name in ERROR_RATES for name in metrics or ())


def _default_metrics(record: Record) -> Sequence[str]:
    if not record.get("clean"):
        return DNSMOS_METRICS
    return [name for name in REFERENCE_METRICS if _has_input(record) or name != "si_snri"]


def _crashed(record: Record, metrics: Sequence[str] | None) -> Record:
    names = metrics or _default_metrics(record)
    reasons = dict.fromkeys(names, "the scoring process crashed or ran out of memory")
    return record | dict.fromkeys(names) | {"unscored": reasons}


class _Recording:
    """One field of a record, read when first needed."""

    def __init__(
        self, record: Record, field: str, reference: _Recording | None = None, align: bool = False
    ) -> None:
        self.field, self._path, self._record = field, record.get(field), record
        self._reference, self._align = reference or self, align
        self.delay = 0

    def score(self, metric: str) -> float:
        if metric in DNSMOS_METRICS:
            return self._dnsmos[DNSMOS_METRICS.index(metric)]
        if metric == "lost" and len(self._decoded) and not self._decoded.any():
            # Silence has no quality to score, but it is the very failure that this one is for.
            return lost_share(self._reference._samples, 0 * self._reference._samples)
        if metric == "pesq_nb" and self._reference._own[1] == NARROW_RATE:
            return self._telephone_pesq()
        return float(getattr(self._scores, metric))

    def finite(self) -> Samples:
        """Its samples, even if they are silent."""
        return self._samples if self._decoded.any() else self._decoded

    def _telephone_pesq(self) -> float:
        """At 16 kHz, the ITU's code scores the same sound lower."""
        self._scores  # noqa: B018  (it checks both recordings, and finds the delay)
        clean, estimate = self._reference._own[0], resampled(*self._own, NARROW_RATE)
        delay = round(self.delay * NARROW_RATE / SCORING_RATE)
        return perceptual_quality(*shared_part(clean, estimate, delay), "nb", NARROW_RATE)

    @cached_property
    def _samples(self) -> Samples:
        require_sound(self._decoded, f"{self.field} recording")
        return self._decoded

    @cached_property
    def _decoded(self) -> Samples:
        return resampled(*self._own, SCORING_RATE)

    @cached_property
    def _own(self) -> tuple[Samples, int]:
        if not self._path:
            raise UnscorableError(f"the record has no '{self.field.replace('audio', 'noisy')}'")
        try:
            guide = None if self._reference is self else self._reference._path
            segment = Segment.of(self._record)
            # An output holds only its segment already.
            own = None if self.field == "enhanced" else segment
            return read_mono(Path(self._path), guide and Path(guide), own, segment)
        except (SecliError, OSError) as error:
            raise UnscorableError(describe(error)) from None

    @cached_property
    def _scores(self) -> Scores:
        signals = self._reference._samples, self._samples
        try:
            clean, estimate, self.delay = line_up(*signals, shift=self._align)
        except UnscorableError as error:
            raise UnscorableError(f"the {self.field} recording is {error}") from None
        return Scores(clean, estimate)

    @cached_property
    def _dnsmos(self) -> list[float]:
        return dnsmos(self._samples)
