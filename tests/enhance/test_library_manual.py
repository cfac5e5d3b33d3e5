import re
from pathlib import Path

import numpy as np
import soundfile
from speech_cases import noise, save, speech


def test_the_examples_clean_a_recording_and_a_sound_cards_blocks(tmp_path, monkeypatch):
    page = (Path(__file__).parents[2] / "docs/library.md").read_text()
    monkeypatch.chdir(tmp_path)
    save(Path("talk.wav"), np.concatenate([speech(2), np.zeros(16_000)]) + noise(3))
    names, block = {}, np.empty((480, 1), np.float32)
    for example in re.findall(r"```python\n(.*?)```", page, re.DOTALL):
        exec(example, names)
        if "def callback" in example:
            for hiss in noise(1, rate=48_000).reshape(-1, *block.shape):
                names["callback"](hiss, block, len(block), None, None)
    assert 0 < block.std() < 0.002 and names["record"]["seconds"] == 3
    for cleaned in (names["cleaned"], names["samples"], soundfile.read("clean.wav")[0]):
        assert len(cleaned) == 48_000 and cleaned[-8_000:].std() < 0.007
