"""Whole models, waveform to waveform."""

from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from secli.audio.framing import Framing
from secli.errors import SecliError
from secli.layers.conv import Conv
from secli.layers.spectra import multiply
from secli.layers.stft import analyse, analyse_wide, synthesise
from secli.models.config import SpectralConfig
from secli.models.halo import Halo
from secli.models.treble import Treble
from secli.tensorfile import Tensors

type Step = Callable[[Tensor], Tensor]


class Estimate(NamedTuple):
    samples: Tensor
    spectrum: Tensor | None = None
    """As the network made it, before resynthesis."""
    speech: Tensor | None = None
    """Each frame's log odds of speech."""
    treble: Tensor | None = None
    """The gains of the bands above the model's own."""
    for_files: Estimate | None = None
    """That of the form which also uses what comes later."""


def with_speech(spectrum: Tensor, odds: Tensor | None) -> Tensor:
    """One more bin, whose real part is the probability of speech."""
    if odds is None:
        return spectrum
    return torch.cat([spectrum, functional.pad(odds.sigmoid()[..., None, None], (0, 1))], -2)


class Model(nn.Module):
    """Maps (batch, samples) to an `Estimate`."""

    config: Any
    framing: Framing

    def made_up_inputs(self, samples: int) -> dict[str, Tensor]:
        """Noise for each argument, to count, time or check the model with."""
        return {"noisy": torch.randn(1, samples, generator=torch.Generator().manual_seed(0))}

    def grown(self, stored: Tensors) -> Tensors:
        """Stored weights, with any that this model can supply for parts that they lack."""
        return stored


class Denoiser(Model):
    """`network` maps a spectrum to a complex mask, or to a spectrum if it `predicts_spectrum`."""

    config: SpectralConfig

    def __init__(self, config: SpectralConfig, network: nn.Module) -> None:
        super().__init__()
        self.config, self.framing = config, config.framing
        self.predicts_spectrum = getattr(network, "predicts_spectrum", False)
        self.causal = getattr(network, "causal", True)
        if config.halo and self.predicts_spectrum:
            raise SecliError(f"HALO needs a backbone that makes a mask, not {config.architecture}")
        self.network: nn.Module = Halo(network, **dict(config.halo)) if config.halo else network
        convolutions = [layer for layer in self.modules() if isinstance(layer, Conv)]
        if config.future_share and not any(layer.time_padding for layer in convolutions):
            raise SecliError(f"{config.architecture} has no time convolution to look ahead with")
        for layer in convolutions:
            layer.look_ahead(config.future_share)
        if config.skips_silence and config.looks_ahead:
            raise SecliError("a model that looks ahead cannot take 'skips_silence'")
        self.treble = Treble(self.framing, config.treble_width) if config.treble_width else None

    def enhance_spectrum(self, spectrum: Tensor) -> Tensor:
        """(batch, time, bins, 2), in and out."""
        output: Tensor = self.network(spectrum).float()
        return output if self.predicts_spectrum else multiply(spectrum, output)

    def live_step(self, spectrum: Tensor) -> Tensor:
        """What `export` records: the enhanced spectrum, `with_speech` if the model detects it."""
        return self.enhance_spectrum(spectrum)

    def passes(self) -> tuple[Step, Step] | None:
        """A form for files: from spectra to rows, then from those rows, reversed, to spectra."""
        return None

    def forms(self, spectrum: Tensor) -> list[tuple[Tensor, Tensor | None]]:
        """The enhanced spectrum and the log odds of speech: live, then of any form for files."""
        return [(self.enhance_spectrum(spectrum), None)]

    def forward(self, noisy: Tensor, noisy_wide: Tensor | None = None) -> Estimate:
        """`noisy_wide` is the same sound at 48 kHz, for the treble's gains."""
        forms = self.forms(analyse(noisy, self.framing))
        live, *later = (
            Estimate(synthesise(x, self.framing, noisy.shape[-1]), x, odds) for x, odds in forms
        )
        treble = None
        if self.treble and noisy_wide is not None:
            with torch.autocast(noisy.device.type, enabled=False):
                treble = self.treble(analyse_wide(noisy_wide, self.framing), forms[0][0].detach())
        return live._replace(treble=treble, for_files=next(iter(later), None))
