"""What a step changes: the model, its optimiser, and the discriminator if the loss has one."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from secli.audio.treble_bands import WIDE_RATE
from secli.executor import Executor
from secli.executor.processes import Processes
from secli.models.loading import load_weights, weights_of
from secli.models.registry import build_model
from secli.tensorfile import Tensors
from secli.training.batches import Batch, inputs_of
from secli.training.config import TrainConfig
from secli.training.discriminator import Critic
from secli.training.hardware import ProcessGroup
from secli.training.losses import Comparison
from secli.training.optimiser import Optimiser
from secli.training.replay import Replayed, compile_blocks


class _Judged(NamedTuple):
    terms: dict[str, Tensor]
    gradients: list[Tensor | None]
    for_critic: Comparison | None


class Learner:
    def __init__(self, config: TrainConfig, group: ProcessGroup) -> None:
        self._config, self._group = config, group
        torch.manual_seed(config.seed)
        self.model = build_model(config.model).to(group.device)
        # A weight that gets no gradient would stall a group.
        for name, weight in self.model.named_parameters():
            weight.requires_grad_(_learns(name, config))
        optimiser = self._optimiser = Optimiser(self.model, config.optimiser, config.replay)
        # By the prefix of their tensors' names in a checkpoint.
        self._parts: dict[str, tuple[nn.Module, Optimiser]] = {"": (self.model, optimiser)}
        self._critic = Critic(config.optimiser, group.device) if config.loss.metric else None
        if self._critic:
            self._parts["discriminator/"] = self._critic.network, self._critic.optimiser

    @contextmanager
    def stepping(self) -> Iterator[None]:
        """Joins the group's other processes, which must be assembled."""
        group = self._group
        if self._config.compile:
            compile_blocks(self.model)
        self._synchronised = group.synchronised(self.model)
        self._replayed = Replayed(self._gradients) if self._config.replay else None
        apart = self._critic and group.workers
        with Processes(group.workers, __name__) if apart else Executor() as scorers:
            if self._critic:
                self._critic.join(group, scorers)
            try:
                yield
            finally:
                # A wrapper that outlives the process group frees it with the GIL held, which
                # can deadlock with Gloo's threads.
                del self._synchronised
                if self._critic:
                    self._critic.leave()

    def step(self, batch: Batch, step: int, rate: float) -> dict[str, Tensor] | None:
        """The loss and its terms; or None, with no weight changed, if they are not finite."""
        # Dropout then draws the same in a run that was resumed.
        seeds = np.random.SeedSequence([self._config.seed, step, self._group.rank], spawn_key=[1])
        torch.manual_seed(int(seeds.generate_state(1)[0]))
        terms, gradients, comparison = (self._replayed or self._gradients)(batch)
        for weight, gradient in zip(self._optimiser.parameters, gradients):
            weight.grad = gradient
        if not self._optimiser.step(rate):
            return None
        if self._critic and comparison:
            terms["discriminator"] = self._critic.learn(comparison, rate).detach()
        return terms

    def _gradients(self, batch: Batch) -> _Judged:
        with self._group.autocast():
            estimate = self._synchronised(**inputs_of(batch))
        comparison = Comparison(self.model, estimate, batch, self._config.loss)
        terms = comparison.terms()
        if self._critic:
            terms["metric"] = self._config.loss.metric * self._critic.judge(comparison)
        loss = torch.stack(list(terms.values())).sum()
        # A loss that is not finite spoils the gradient, which every process then sees.
        loss.backward(1 + 0 * loss.detach())
        return _Judged(
            {name: term.detach() for name, term in ({"loss": loss} | terms).items()},
            [weight.grad for weight in self._optimiser.parameters],
            comparison if self._critic else None,
        )

    def state(self) -> Tensors:
        state: Tensors = {}
        for prefix, (network, optimiser) in self._parts.items():
            moments = {f"optimiser/{k}": x.cpu().numpy() for k, x in optimiser.state().items()}
            state |= {prefix + name: x for name, x in (weights_of(network) | moments).items()}
        return state

    def restore(self, state: Tensors, source: Path) -> None:
        for prefix, (network, optimiser) in self._parts.items():
            load_weights(network, _below(prefix, state), source)
            moments = _below(f"{prefix}optimiser/", state)
            optimiser.restore({name: torch.tensor(x) for name, x in moments.items()})


def _learns(name: str, config: TrainConfig) -> bool:
    if name.startswith("treble."):
        return config.data.rate == WIDE_RATE and bool(config.loss.treble)
    return ".speech." not in name or bool(config.loss.speech)


def _below(prefix: str, state: Tensors) -> Tensors:
    return {name.removeprefix(prefix): x for name, x in state.items() if name.startswith(prefix)}
