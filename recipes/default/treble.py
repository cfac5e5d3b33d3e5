#!/usr/bin/env python3
"""Trains the gains above 8 kHz of a model whose other weights are done, into a model file.

Their network is tiny and hears only sums over bands. So those are worked out once for each mixture,
which makes a step ten times as quick as one of `secli train --set data.rate=48000`.
"""

import argparse
import sys
from pathlib import Path

import torch

from secli.export.sources import model_file
from secli.export.trace import to_model_file
from secli.graph.locate import locate
from secli.graph.model_file import write_model
from secli.layers.stft import analyse, analyse_wide
from secli.models.denoiser import Denoiser
from secli.models.loading import restored_model
from secli.models.treble import Treble, band_power, band_values, treble_error
from secli.training.batches import batches, load_data
from secli.training.config import TrainConfig
from secli.training.hardware import ProcessGroup
from secli.training.optimiser import Optimiser, RunState, rate_factor
from secli.training.resolve import resolve_config

# Hiss and whines are most of the noise that reaches the treble, and are seldom much coloured.
SETTINGS = ["data.rate=48000", "data.batch=4", "data.long_every=0", "optimiser.rate=1.2e-2"]
SETTINGS += ["mixing.synthetic=0.55", "mixing.colouring=0.15", "mixing.speed=0.06"]
SETTINGS += ["mixing.rumble=0", "mixing.muted=0", "mixing.snr_db=[3,33]"]
BATCH = 6


@torch.no_grad()
def summaries(
    model: Denoiser, treble: Treble, config: TrainConfig, count: int
) -> list[torch.Tensor]:
    """What the treble's network hears of each mixture, and then the clean bands' power."""
    group, bands, rows = ProcessGroup(config), treble.bands, []
    upcoming = batches(load_data(config, group.mixing_device()).examples, 0, config, group)
    for _, batch in zip(range(count // config.data.batch), upcoming):
        noisy, clean = (analyse_wide(batch[x], model.framing) for x in ("noisy_wide", "clean_wide"))
        enhanced = model.enhance_spectrum(analyse(batch["noisy"], model.framing))
        wanted = band_power(band_values(clean, bands.low + bands.high, bands))
        rows.append((*treble.summary(noisy, enhanced), wanted))
    return [torch.cat(column) for column in zip(*rows)]


def main(source: str, corpus: Path, output: Path, mixtures: int, steps: int) -> None:
    stored = model_file(locate(source, runs_first=True))
    model = restored_model(stored.config, stored.tensors, source)
    data = {name: corpus / f"fullband-{name}.jsonl" for name in ("speech", "noise")}
    options = {"data": data | {"rooms": corpus / "rooms.jsonl"}, "steps": steps, "device": "cpu"}
    config = resolve_config("default", options, SETTINGS)
    torch.manual_seed(config.seed)
    treble = model.treble = Treble(model.framing, model.config.treble_width)
    examples, optimiser = (
        summaries(model, treble, config, mixtures),
        Optimiser(treble, config.optimiser),
    )
    total = 0.0
    for step in range(steps):
        chosen = torch.randint(len(examples[0]), (BATCH,))
        *heard, wanted = (column[chosen] for column in examples)
        (loss := treble_error(treble.gains(*heard), heard[0], wanted)).backward()
        optimiser.step(
            config.optimiser.rate * rate_factor(config.schedule, RunState(step), step / steps)
        )
        total += loss.item() / 500
        if step % 500 == 499:
            print(f"step {step + 1}, loss {total:.5f}", file=sys.stderr)
            total = 0
    origin = stored.origin | {"treble": {"mixtures": mixtures, "steps": steps}}
    write_model(output, to_model_file(model, origin))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", metavar="MODEL", help="a run, a checkpoint or a model file")
    parser.add_argument("corpus", type=Path, metavar="CORPUS", help="what corpus.py built")
    parser.add_argument("output", type=Path, metavar="OUT.secli")
    parser.add_argument("--mixtures", type=int, default=1_600)
    parser.add_argument("--steps", type=int, default=6_000)
    main(**vars(parser.parse_args()))
