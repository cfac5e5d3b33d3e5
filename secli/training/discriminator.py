"""LaCo-SENet's metric discriminator: it learns to predict PESQ, and the model to please it."""

from functools import partial
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.parametrizations import spectral_norm

from secli.audio.framing import Samples
from secli.executor import Executor
from secli.metrics import UnscorableError
from secli.metrics.scores import Scores
from secli.training.config import OptimiserSettings
from secli.training.hardware import ProcessGroup
from secli.training.losses import Comparison
from secli.training.optimiser import Optimiser

_CHANNELS = (2, 16, 32, 64, 128)
_FEWEST_FRAMES = 16


class Discriminator(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.features = nn.Sequential()
        for inputs, outputs in pairwise(_CHANNELS):
            self.features.append(spectral_norm(nn.Conv2d(inputs, outputs, 4, 2, 1, bias=False)))
            self.features.append(nn.InstanceNorm2d(outputs, affine=True))
            self.features.append(nn.PReLU(outputs))
        self.head = nn.Sequential(
            nn.Linear(_CHANNELS[-1], 64), nn.Dropout(0.3), nn.PReLU(64), nn.Linear(64, 1)
        )
        self.slope = nn.Parameter(torch.ones(1))

    def forward(self, clean: Tensor, estimate: Tensor) -> Tensor:
        """Two (batch, time, bins) magnitudes to a score from 0 to 1 for each of the batch."""
        both = torch.stack([clean, estimate], dim=1)
        both = functional.pad(both, (0, 0, 0, max(_FEWEST_FRAMES - both.shape[2], 0)))
        return torch.sigmoid(self.slope * self.head(self.features(both).amax(dim=(2, 3)))[:, 0])


def scaled_pesq(clean: Samples, estimate: Samples) -> float:
    """About 0 to 1; NaN for a piece that has no PESQ, such as a pause."""
    try:
        return (Scores(clean, estimate).pesq - 1) / 3.5
    except UnscorableError:
        return float("nan")


class Critic:
    """The discriminator in training. Each step calls `judge`, then `learn`."""

    def __init__(self, settings: OptimiserSettings, device: torch.device) -> None:
        self.network = Discriminator().to(device)
        self.optimiser = Optimiser(self.network, settings.model_copy(update={"kind": "adamw"}))

    def join(self, group: ProcessGroup, scorers: Executor) -> None:
        self._synchronised, self._scorers = group.synchronised(self.network), scorers

    def leave(self) -> None:
        del self._synchronised

    def judge(self, comparison: Comparison) -> Tensor:
        """The model's `metric` term, unweighted. The scorers find PESQ while the device goes on."""
        signals = (comparison.clean, comparison.estimate.samples)
        clean, estimate = (x.detach().cpu().numpy() for x in signals)
        self._targets = [
            self._scorers.submit(partial(scaled_pesq, *x)) for x in zip(clean, estimate)
        ]
        self.network.requires_grad_(False)
        verdict: Tensor = self.network(comparison.target.magnitude, comparison.output.magnitude)
        self.network.requires_grad_(True)
        return (verdict - 1).square().mean()

    def learn(self, comparison: Comparison, rate: float) -> Tensor:
        """One update, towards 1 for clean speech and PESQ for the estimate. Returns its loss."""
        clean, estimate = comparison.target.magnitude, comparison.output.magnitude.detach()
        verdicts: Tensor = self._synchronised(clean.repeat(2, 1, 1), torch.cat([clean, estimate]))
        targets = verdicts.new_tensor([1.0] * len(clean) + [x.result() for x in self._targets])
        errors = (verdicts - targets.nan_to_num()) * targets.isfinite()
        loss = errors.square().sum() / len(clean)
        loss.backward()
        self.optimiser.step(rate)
        return loss.detach()
