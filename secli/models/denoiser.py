"""A whole model, waveform to waveform, built from its configuration."""

from collections.abc import Mapping
from importlib import import_module
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from secli.errors import SecliError, unknown_name
from secli.layers.conv import Conv
from secli.layers.spectra import multiply
from secli.layers.stft import analyse, analyse_wide, synthesise
from secli.models.av_config import AudioVisualConfig
from secli.models.bandnet import BandNet
from secli.models.config import SpectralConfig
from secli.models.halo import Halo
from secli.models.treble import Treble

# Each class takes its `SpectralConfig`, and maps a spectrum to a complex mask, or to a spectrum if
# it sets `predicts_spectrum`.
ARCHITECTURES = {
    "bandnet": "bandnet.BandNet",
    "gtcrn": "gtcrn.Gtcrn",
    "dpcrn": "dpcrn.Dpcrn",
    "lisennet": "lisennet.LiSenNet",
    "ul-unas": "ul_unas.UlUnas",
    "laco-senet": "laco_senet.LacoSeNet",
    "primek-net": "laco_senet.PrimeKNet",
}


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


class Denoiser(nn.Module):
    def __init__(self, config: SpectralConfig) -> None:
        super().__init__()
        if config.architecture not in ARCHITECTURES:
            raise unknown_name("architecture", config.architecture, ARCHITECTURES)
        self.config, self.framing = config, config.framing
        module, name = ARCHITECTURES[config.architecture].split(".")
        try:
            network = getattr(import_module(f"secli.models.{module}"), name)(config)
        except ValueError as error:
            raise SecliError(f"these settings do not fit {config.architecture}: {error}") from None
        self.predicts_spectrum = getattr(network, "predicts_spectrum", False)
        if config.halo and self.predicts_spectrum:
            raise SecliError(f"HALO needs a backbone that makes a mask, not {config.architecture}")
        self.network: nn.Module = Halo(network, **dict(config.halo)) if config.halo else network
        convolutions = [layer for layer in self.modules() if isinstance(layer, Conv)]
        if config.future_share and not any(layer.time_padding for layer in convolutions):
            raise SecliError(f"{config.architecture} has no time convolution to look ahead with")
        for layer in convolutions:
            layer.look_ahead(config.future_share)
        if (config.backward_blocks or config.detects_speech) and not isinstance(network, BandNet):
            raise SecliError("only bandnet takes 'backward_blocks' and 'detects_speech'")
        if config.skips_silence and config.future_share:
            raise SecliError("a model that looks ahead cannot take 'skips_silence'")
        self.treble = Treble(self.framing, config.treble_width) if config.treble_width else None

    def enhance_spectrum(self, spectrum: Tensor) -> Tensor:
        """(batch, time, bins, 2), in and out. This is the part that `export` records."""
        output: Tensor = self.network(spectrum).float()
        return output if self.predicts_spectrum else multiply(spectrum, output)

    def forward(self, noisy: Tensor, noisy_wide: Tensor | None = None) -> Estimate:
        """`noisy_wide` is the same sound at 48 kHz, for the treble's gains."""
        spectrum = analyse(noisy, self.framing)

        def estimate(enhanced: Tensor, speech: Tensor | None = None) -> Estimate:
            return Estimate(synthesise(enhanced, self.framing, noisy.shape[-1]), enhanced, speech)

        if isinstance(self.network, BandNet):
            judged = self.network.judge_all(spectrum)
            live, *later = (estimate(multiply(spectrum, x.mask), x.speech) for x in judged)
            live = live._replace(for_files=next(iter(later), None))
        else:
            live = estimate(self.enhance_spectrum(spectrum))
        if self.treble is None or noisy_wide is None or live.spectrum is None:
            return live
        with torch.autocast(noisy.device.type, enabled=False):
            wide = analyse_wide(noisy_wide, self.framing)
            return live._replace(treble=self.treble(wide, live.spectrum.detach()))


def build_model(config: Mapping[str, Any]) -> Denoiser:
    if config.get("architecture") == "av-tasnet":
        from secli.models.av_tasnet import AvTasNet

        return AvTasNet(AudioVisualConfig.parse(config))
    return Denoiser(SpectralConfig.parse(config))
