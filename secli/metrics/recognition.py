"""What Whisper hears, and that text as error rates compare it."""

import unicodedata
from functools import cache
from pathlib import Path
from typing import Any

import torch
from transformers import WhisperConfig, WhisperForConditionalGeneration, WhisperProcessor, logging
from transformers.models.whisper.english_normalizer import EnglishTextNormalizer
from transformers.models.whisper.tokenization_whisper import TO_LANGUAGE_CODE

from secli.audio.framing import Samples
from secli.errors import SecliError
from secli.metrics import SCORING_RATE, UnscorableError

# Whisper's own remedy for a transcript that loops: decode again, with more chance in it.
_RETRIES = {"temperature": (0.0, 0.2, 0.4, 0.6, 0.8, 1.0), "compression_ratio_threshold": 2.4}


class Recogniser:
    def __init__(self, name: str) -> None:
        """`name` is a folder, or a model on the Hugging Face hub. Neither can bring code."""
        logging.set_verbosity_error()  # type: ignore[no-untyped-call]
        logging.disable_progress_bar()  # type: ignore[no-untyped-call]
        torch.set_num_threads(1)  # files are scored side by side
        if Path(name).is_absolute() and not Path(name, "config.json").is_file():
            raise SecliError(f"--asr {name}: not a folder with a model's config.json")
        try:
            if (kind := WhisperConfig.get_config_dict(name)[0].get("model_type")) != "whisper":
                raise SecliError(f"--asr {name}: not a Whisper model, but {kind}")
            self._processor: Any = WhisperProcessor.from_pretrained(name)
            self._model: Any = WhisperForConditionalGeneration.from_pretrained(
                name, dtype=torch.float32
            )
        except (OSError, ValueError) as error:
            raise SecliError(f"--asr {name}: {str(error).partition('\n')[0]}") from None
        self._english = EnglishTextNormalizer(  # type: ignore[no-untyped-call]
            self._processor.tokenizer.english_spelling_normalizer or {}
        )
        tokens = getattr(self._model.generation_config, "lang_to_id", None) or {}
        multilingual = getattr(self._model.generation_config, "is_multilingual", False)
        self._languages = {n: x.strip("<|>") for x, n in tokens.items()} if multilingual else {}

    def language_code(self, name: str) -> str:
        """Of a name such as 'de', 'pt-BR' or 'English'."""
        plain = name.strip().lower().replace("_", "-").partition("-")[0]
        code: str = TO_LANGUAGE_CODE.get(plain, plain)
        if code not in (self._languages.values() or ["en"]):
            raise UnscorableError(f"the recogniser does not know the language '{name}'")
        return code

    @torch.inference_mode()
    def language_of(self, samples: Samples) -> str:
        if not self._languages:
            return "en"
        heard = self._model.detect_language(self._features(samples)["input_features"])
        return str(self._languages[int(heard[0])])

    @torch.inference_mode()
    def transcript(self, samples: Samples, language: str) -> str:
        choice = {"language": language, "task": "transcribe"} if self._languages else {}
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(0)
            # Without timestamps, Whisper can stop at a pause and leave out the sentences after it.
            tokens = self._model.generate(
                **self._features(samples), return_timestamps=True, **choice, **_RETRIES
            )
        return str(self._processor.decode(tokens[0], skip_special_tokens=True)).strip()

    def normalised(self, text: str, language: str) -> str:
        text = unicodedata.normalize("NFKC", text).replace("’", "'")
        if language == "en":
            return " ".join(self._english(text).split())
        # Whisper's own rule also drops marks, which are the vowels of Hindi, Thai and others.
        spaced = (" " if unicodedata.category(c)[0] in "PS" else c for c in text.casefold())
        return " ".join("".join(spaced).split())

    def _features(self, samples: Samples) -> Any:
        extractor = self._processor.feature_extractor
        return extractor(
            samples,
            sampling_rate=SCORING_RATE,
            max_length=max(len(samples), extractor.n_samples),
            return_attention_mask=True,
            return_tensors="pt",
        )


@cache
def recogniser(name: str) -> Recogniser:
    """One for each process."""
    return Recogniser(name)
