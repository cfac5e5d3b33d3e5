"""Word and character error rates, with a made-up recogniser and a tiny random Whisper."""

import jiwer
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from speech_cases import as_lines, save, save_pair, speech
from tokenizers.pre_tokenizers import ByteLevel
from transformers import (
    GenerationConfig,
    WhisperConfig,
    WhisperFeatureExtractor,
    WhisperForConditionalGeneration,
    WhisperProcessor,
    WhisperTokenizer,
)

from secli.metrics.recognition import Recogniser
from secli.metrics.records import score_record
from secli.metrics.summary import summarise

SPECIAL = (
    "endoftext",
    "startoftranscript",
    "en",
    "hi",
    "transcribe",
    "startofprev",
    "notimestamps",
)
SENTENCES = st.lists(st.sampled_from(["red", "green", "blue", "reed"]), min_size=1).map(" ".join)


@pytest.fixture(scope="module")
def whisper(tmp_path_factory):
    folder, special = tmp_path_factory.mktemp("whisper"), [f"<|{x}|>" for x in SPECIAL]
    vocabulary = {x: n for n, x in enumerate([*sorted(ByteLevel.alphabet()), *special])}
    end, start, en, hi, task, previous, untimed = map(vocabulary.get, special)
    ends = {"decoder_start_token_id": start} | {f"{x}_token_id": end for x in ("bos", "eos", "pad")}
    sizes = {"layers": 1, "attention_heads": 1, "ffn_dim": 8}
    config = WhisperConfig(
        vocab_size=untimed + 1502,
        d_model=8,
        begin_suppress_tokens=None,
        **ends,
        **{f"{side}_{x}": size for side in ("encoder", "decoder") for x, size in sizes.items()},
    )
    torch.manual_seed(0)
    model = WhisperForConditionalGeneration(config)
    model.generation_config = GenerationConfig(
        max_length=8,
        is_multilingual=True,
        lang_to_id={"<|en|>": en, "<|hi|>": hi},
        task_to_id={"transcribe": task},
        no_timestamps_token_id=untimed,
        prev_sot_token_id=previous,
        # Every timestamp but the last, so that it gets through a long recording at once.
        suppress_tokens=list(range(untimed + 2, untimed + 1501)),
        **ends,
    )
    model.save_pretrained(folder)
    tokenizer = WhisperTokenizer(vocabulary, [], additional_special_tokens=special)
    WhisperProcessor(WhisperFeatureExtractor(), tokenizer).save_pretrained(folder)
    return str(folder)


@pytest.fixture(scope="module")
def scored(whisper, tmp_path_factory):
    """Scores a record whose recordings are heard as these texts, in the order they are needed."""
    pair = save_pair(tmp_path_factory.mktemp("pair"), "a", 0.1) | {"language": "English"}

    def score(*heard, **fields):
        texts = iter(heard)
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(Recogniser, "transcript", lambda *_: next(texts))
            return score_record(pair | fields, ["wer", "cer"], asr=whisper)

    return score


@given(st.lists(st.tuples(SENTENCES, SENTENCES | st.just("")), min_size=1, max_size=4))
def test_the_rates_of_a_set_are_jiwers(scored, pairs):
    rows = summarise([scored(heard, text=text) for text, heard in pairs])
    texts, heard = map(list, zip(*pairs))
    expected = [jiwer.wer(texts, heard), jiwer.cer(texts, heard)]
    assert [row["mean"].value for row in rows] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("language", "text", "heard", "errors"),
    [
        ("en", "MISTER SMITH WON’T PAY TWENTY ONE", "Mr. Smith will not pay 21!", 0),
        ("hi-IN", "दिन, दान।", "दिन दीन", 1),
        ("hi", "Cafe\u0301", "café", 0),
    ],
)
def test_texts_are_normalised(scored, language, text, heard, errors):
    assert scored(heard, text=text, language=language)["word_errors"] == errors


def test_without_text_the_clean_recording_is_the_reference(scored, tmp_path):
    record = scored("red green", "red", enhanced=save(tmp_path / "e.wav", 0 * speech(0.1)))
    assert (record["clean_asr_text"], record["wer"], record["noisy_wer"]) == ("red green", 1, 0.5)


@pytest.mark.parametrize(
    ("fields", "reason"),
    [({"clean": None}, "no 'text'"), ({"text": "?!"}, "no words"), ({"language": "xx"}, "'xx'")],
)
def test_what_has_no_rate_says_why(scored, fields, reason):
    assert reason in scored("red", **fields)["unscored"]["wer"]


def test_a_model_in_a_folder_hears_short_and_long_recordings(secli, whisper, tmp_path):
    records = [{"audio": save(tmp_path / f"{n}.wav", speech(n)), "text": "red"} for n in (1, 31)]
    options = ["--metrics", "wer", "-j", 1, "--asr"]
    result = secli("score", "-", *options, whisper, stdin=as_lines(records))
    assert (result.exit_code, [x["reference_words"] for x in result.records]) == (0, [1, 1])
    result = secli("score", "-", *options, tmp_path, stdin=as_lines(records))
    assert result.exit_code == 1 and "config.json" in result.stderr
