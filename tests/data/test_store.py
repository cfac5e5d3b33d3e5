import pickle
from pathlib import Path

import numpy as np
import pytest
from speech_cases import as_lines, noise, save, save_pair, speech

from secli.data.bandwidth import bandwidth_hz
from secli.data.corpus import Corpus
from secli.data.pairs import Pairs
from secli.data.store import Store


def test_a_store_decodes_once_notices_changes_and_travels_light(tmp_path, monkeypatch):
    path = Path(save_pair(tmp_path, "a", 2)["clean"])
    assert Store([path]).read(0, 5, 99) == pytest.approx(speech(2)[5:104], abs=1e-3)
    save(path, noise(3))
    assert Store([path]).lengths == [48_000]
    monkeypatch.setattr("secli.data.store.read_mono", None)
    store = Store([path])
    samples, sent = store.read(0, 0, 10), pickle.dumps(store)
    assert len(sent) < 5000 and (pickle.loads(sent).read(0, 0, 10) == samples).all()


@pytest.mark.parametrize("suffix", [".f16", ".index"])
@pytest.mark.parametrize(
    "damage",
    [lambda x: x[:-9], lambda x: x[:-40] + bytes(40), lambda x: bytes(len(x)), lambda x: b""],
)
def test_a_damaged_entry_is_decoded_again(tmp_path, monkeypatch, suffix, damage):
    monkeypatch.setenv("SECLI_CACHE", str(tmp_path / "cache"))
    paths = [Path(save(tmp_path / f"{n}.wav", speech(0.3, n))) for n in range(2)]
    expected = Store(paths).read(1, 0, 9999)
    (entry,) = (tmp_path / "cache" / "audio").glob(f"*{suffix}")
    entry.write_bytes(damage(entry.read_bytes()))
    np.testing.assert_array_equal(Store(paths).read(1, 0, 9999), expected)


@pytest.mark.parametrize("top_hz", [3_400, 8_000, 15_000, 24_000])
def test_bandwidth_is_that_of_the_sound_and_not_of_the_rate(top_hz):
    spectrum = np.fft.rfft(noise(1, rate=48_000))
    spectrum[top_hz:] = 0
    assert bandwidth_hz(np.fft.irfft(spectrum), 48_000) == pytest.approx(top_hz, abs=400)


def test_pairs_and_corpora_hold_only_their_segments(tmp_path):
    pair, manifest = save_pair(tmp_path, "long", 2), tmp_path / "m.jsonl"
    for start in (0.5, 1):
        manifest.write_text(as_lines([pair | {"start": start, "duration": 0.25}, pair]))
        expected = speech(2)[round(start * 16_000) :][:4000]
        for store in (Pairs([manifest]).clean, *Corpus([manifest]).stores):
            assert store.lengths.tolist() == [4000, 32_000]
            np.testing.assert_allclose(store.read(0, 0, 9999), expected, atol=1e-3)
