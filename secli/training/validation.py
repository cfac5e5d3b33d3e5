"""Scores on held-out pairs, by which the best checkpoint is chosen."""

import numpy as np
import torch
from pesq import PesqError, pesq

from secli.audio.framing import MODEL_RATE
from secli.models.denoiser import Denoiser
from secli.training.batches import Pairs
from secli.training.config import TrainConfig
from secli.training.losses import Comparison, si_snr_bels

_LONGEST = 20 * MODEL_RATE


@torch.no_grad()
def validate(model: Denoiser, pairs: Pairs, config: TrainConfig) -> dict[str, float]:
    """Mean `loss`, `si_snr` and `pesq`, over the first 20 s of each pair."""
    model.eval()
    device = next(model.parameters()).device
    scores: dict[str, list[float]] = {"loss": [], "si_snr": [], "pesq": []}
    for index in range(len(pairs)):
        noisy, clean = (
            torch.tensor(x, device=device)[None] for x in pairs.read(index, 0, _LONGEST)
        )
        others = pairs.other_inputs(index, noisy.shape[-1])
        estimate = model(noisy, **{name: x[None].to(device) for name, x in others.items()})
        terms = Comparison(estimate, clean, noisy, model.framing, config.loss).terms()
        scores["loss"].append(float(sum(terms.values())))
        scores["si_snr"].append(10 * float(si_snr_bels(estimate.samples, clean, zero_mean=True)))
        signals = (x[0].cpu().numpy() for x in (clean, estimate.samples))
        quality = pesq(MODEL_RATE, *signals, "wb", on_error=PesqError.RETURN_VALUES)
        if quality > 0:
            scores["pesq"].append(quality)
    model.train()
    return {name: float(np.mean(values)) for name, values in scores.items() if values}
