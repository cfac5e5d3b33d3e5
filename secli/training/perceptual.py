"""A differentiable loss shaped like PESQ (ITU-T P.862): audible differences in loudness."""

from functools import cache

import torch
from torch import Tensor
from torch.nn import functional

from secli.audio.framing import Framing
from secli.layers.spectra import power
from secli.layers.stft import analyse

_FRAMING = Framing(512, 256, "hann")
_BANDS = 49
_TOTAL_BARK = 21.3
_ZWICKER_POWER = 0.23
# Band power, where 1 is 0 dB SPL, of speech at the listening level.
_LISTENING_POWER = 2e9
_SYLLABLE_FRAMES = 20


@cache
def _ear(device: torch.device) -> tuple[Tensor, Tensor, Tensor]:
    """Bins to Bark bands; each band's hearing threshold (Terhardt); the bins that set the level."""
    hertz = torch.linspace(0, _FRAMING.rate / 2, _FRAMING.bins)
    bark = torch.asinh(hertz / 650)
    band = (bark / bark[-1] * _BANDS).long().clamp(max=_BANDS - 1)
    members = functional.one_hot(band).float()
    kilohertz = (hertz @ members / members.sum(0) / 1000).clamp(min=0.02)
    threshold_db = 4.6 * kilohertz**-0.8 - 5 - 2 * torch.exp(-0.6 * (kilohertz - 3.3) ** 2)
    high_pass = hertz**4 / (hertz**4 + 100.0**4)
    speech_band = ((hertz > 325) & (hertz < 3250)).float()
    parts = (members * high_pass[:, None], 10 ** (threshold_db / 10), speech_band)
    return parts[0].to(device), parts[1].to(device), parts[2].to(device)


def _norm(x: Tensor, order: float) -> Tensor:
    result: Tensor = (x.pow(order).mean(-1) + 1e-8) ** (1 / order)
    return result


def disturbance(estimate: Tensor, clean: Tensor, noisy: Tensor) -> Tensor:
    """For each waveform of the batch, about 4.5 less its raw PESQ score."""
    to_bands, threshold, speech_band = _ear(clean.device)
    heard, meant = (power(analyse(x, _FRAMING)) for x in (estimate, clean))
    # Where there is little or no speech, the noise sets the listening level.
    level = (meant @ speech_band).mean(1) + 100 * noisy.square().mean(1)
    gain = (_LISTENING_POWER / (level + 1e-9))[:, None, None]
    heard, meant = heard @ to_bands * gain, meant @ to_bands * gain

    # Listeners forgive a steady colouring and slow changes of gain; this forgives a few dB.
    colouring = (heard.mean(1, keepdim=True) + 1e3) / (meant.mean(1, keepdim=True) + 1e3)
    meant = meant * colouring.clamp(0.5, 2)
    frame_power = meant.sum(-1, keepdim=True)
    heard = heard * ((frame_power + 5e3) / (heard.sum(-1, keepdim=True) + 5e3)).clamp(0.25, 2)

    def loudness(bands: Tensor) -> Tensor:
        above = ((0.5 + 0.5 * bands / threshold).log() * _ZWICKER_POWER).exp() - 1
        sones: Tensor = 0.1866 * (2 * threshold) ** _ZWICKER_POWER * above.relu()
        return sones

    heard_sones, meant_sones = loudness(heard), loudness(meant)
    masked = 0.25 * torch.minimum(heard_sones, meant_sones)
    audible = ((heard_sones - meant_sones).abs() - masked).relu() * (_TOTAL_BARK / _BANDS)
    excess = (((heard + 50) / (meant + 50)).log() * 1.2).exp().clamp(max=12)
    added = audible * excess * (excess - 2).clamp(0, 1)
    emphasis = ((frame_power[..., 0].detach() + 1e5) / 1e7) ** -0.04
    symmetric = _norm(audible, 2) * (_BANDS * _TOTAL_BARK) ** 0.5
    frames = torch.stack([symmetric, added.sum(-1)]) * emphasis
    frames = 45 * torch.tanh(frames / 45)
    syllables = frames.unfold(-1, min(_SYLLABLE_FRAMES, frames.shape[-1]), _SYLLABLE_FRAMES // 2)
    overall = _norm(_norm(syllables, 6), 2)
    return 0.1 * overall[0] + 0.0309 * overall[1]
