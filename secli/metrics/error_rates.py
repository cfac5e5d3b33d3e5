"""The word and character errors of one record's recordings."""

from collections.abc import Callable
from functools import cached_property

from rapidfuzz.distance import Levenshtein

from secli.audio.framing import Samples
from secli.manifest import Record
from secli.metrics import UnscorableError
from secli.metrics.names import ERROR_RATES
from secli.metrics.recognition import recogniser


class ErrorRates:
    """`sound_of` reads a field of the record."""

    def __init__(
        self, record: Record, sound_of: Callable[[str], Samples], asr: str, language: str | None
    ) -> None:
        self._record, self._sound_of = record, sound_of
        self._recogniser, self._named_language = recogniser(asr), language or record.get("language")
        self._transcripts: dict[str | None, str] = {}

    def fields(self, metric: str, heard: str, prefix: str) -> Record:
        """The rate of the field `heard`, with its counts and the texts that they come from."""
        wanted = self._units(self._reference, metric)
        if not wanted:
            raise UnscorableError("the reference text has no words")
        transcript = self._transcript(heard)
        errors = Levenshtein.distance(wanted, self._units(transcript, metric))
        errors_field, length_field = ERROR_RATES[metric]
        return {
            prefix + metric: errors / len(wanted),
            prefix + errors_field: errors,
            length_field: len(wanted),
            prefix + "asr_text": transcript,
        } | ({"clean_asr_text": self._reference} if self._record.get("text") is None else {})

    def _units(self, text: str, metric: str) -> list[str]:
        plain = self._recogniser.normalised(text, self._language)
        return plain.split() if metric == "wer" else list(plain)

    @cached_property
    def _reference(self) -> str:
        if (text := self._record.get("text")) is not None:
            if isinstance(text, list | dict):
                raise UnscorableError("the record's 'text' is not text")
            return str(text)
        if not self._record.get("clean"):
            raise UnscorableError("the record has no 'text', and no 'clean' to transcribe")
        return self._transcript("clean")

    @cached_property
    def _language(self) -> str:
        """One for all the recordings, so that a wrong guess cannot favour one of them."""
        if self._named_language:
            return self._recogniser.language_code(str(self._named_language))
        clearest = next(filter(self._record.get, ("clean", "noisy", "audio")), "enhanced")
        return self._recogniser.language_of(self._sound_of(clearest))

    def _transcript(self, field: str) -> str:
        if (path := self._record.get(field)) not in self._transcripts:
            samples = self._sound_of(field)
            # Whisper makes words up for silence.
            heard = self._recogniser.transcript(samples, self._language) if samples.any() else ""
            self._transcripts[path] = heard
        return self._transcripts[path]
