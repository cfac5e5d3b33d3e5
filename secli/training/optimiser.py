"""The update rule and its learning-rate schedule."""

from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass, field
from typing import Any, cast

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from secli.training.config import OptimiserSettings, ScheduleSettings
from secli.training.hardware import cpu_has_bfloat16
from secli.training.replay import Named, Replayed


class Optimiser:
    """AdamW, or Muon for the weight matrices and AdamW for the rest."""

    def __init__(self, model: nn.Module, settings: OptimiserSettings, replay: bool = False) -> None:
        self.settings = settings
        self.parameters = [weight for weight in model.parameters() if weight.requires_grad]
        self._matrices: list[Tensor] = []
        # Muon moves these, from zero and at a rate of 1: a recording could not follow a schedule.
        self._moves: list[Tensor] = []
        others = []
        for name, weight in model.named_parameters():
            if not weight.requires_grad:
                continue
            rows = weight.shape[0] if name.endswith(".weight") else weight.shape[:-1].numel()
            shape = rows, weight.numel() // rows
            if settings.kind == "muon" and name.endswith("weight") and min(shape) >= 8:
                self._matrices.append(weight)
                self._moves.append(move := weight.new_zeros(shape))
                move.grad = torch.zeros_like(move)
            else:
                others.append(weight)
        decay = settings.weight_decay
        self.rules: list[torch.optim.Optimizer] = [
            torch.optim.AdamW(
                others,
                betas=settings.betas,
                weight_decay=0 if self._matrices else decay,
                fused=True,
            )
        ]
        if self._matrices:
            muon = torch.optim.Muon(self._moves, 1, weight_decay=0, adjust_lr_fn="match_rms_adamw")
            self.rules.append(muon)
        self._find_moves = Replayed(self._muon_step) if replay else self._muon_step

    def step(self, rate: float) -> bool:
        """Apply and clear the gradients. If they are not finite, change nothing and say so."""
        norm = nn.utils.clip_grad_norm_(self.parameters, self.settings.gradient_norm, foreach=True)
        finite = bool(norm.isfinite())
        if finite:
            if self._matrices:
                self._move_matrices(rate)
            self.rules[0].param_groups[0]["lr"] = rate
            self.rules[0].step()
        for weight in self.parameters:
            weight.grad = None
        return finite

    @torch.no_grad()
    def _move_matrices(self, rate: float) -> None:
        used = [(w, w.grad, x) for w, x in zip(self._matrices, self._moves) if w.grad is not None]
        places = [cast(Tensor, move.grad).view_as(weight) for weight, _, move in used]
        torch._foreach_copy_(places, [gradient for _, gradient, _ in used])
        self._find_moves({})
        weights = [weight for weight, _, _ in used]
        torch._foreach_mul_(weights, 1 - rate * self.settings.weight_decay)
        torch._foreach_add_(weights, [move.view_as(weight) for weight, _, move in used], alpha=rate)

    def _muon_step(self, _: Named) -> None:
        torch._foreach_zero_(self._moves)
        emulated = self._moves[0].is_cpu and not cpu_has_bfloat16()
        with _WithoutBfloat16() if emulated else nullcontext():
            self.rules[1].step()

    def state(self) -> dict[str, Tensor]:
        return {
            f"{number}.{index}.{key}": value
            for number, rule in enumerate(self.rules)
            for index, values in rule.state_dict()["state"].items()
            for key, value in values.items()
        }

    def restore(self, state: dict[str, Tensor]) -> None:
        saved = [rule.state_dict() for rule in self.rules]
        for name, value in state.items():
            number, index, key = name.split(".")
            saved[int(number)]["state"].setdefault(int(index), {})[key] = value
        for rule, values in zip(self.rules, saved):
            rule.load_state_dict(values)


class _WithoutBfloat16(TorchFunctionMode):
    """PyTorch's Muon always multiplies in bfloat16. Emulated, that can take most of a step."""

    def __torch_function__(
        self,
        func: Callable[..., Any],
        types: object,
        args: tuple[Any, ...] = (),
        kwargs: dict[str, Any] | None = None,
    ) -> Any:
        if kwargs and kwargs.get("dtype") is torch.bfloat16:
            kwargs = kwargs | {"dtype": torch.float32}
        return func(*args, **kwargs or {})


@dataclass
class RunState:
    """How far a run has come. Checkpoints keep it."""

    step: int = 0
    seconds: float = 0
    best_score: float | None = None
    best_loss: float | None = None
    validations_without_gain: int = 0
    plateaus: int = 0
    best: dict[str, float] = field(default_factory=dict)
    """The step and the validation scores of the best checkpoint."""
    unlogged: dict[str, float] = field(default_factory=dict)
    """Sums since the last line of the log."""

    def note_validation_loss(self, loss: float, patience: int) -> None:
        if self.best_loss is None or loss < self.best_loss:
            self.best_loss, self.validations_without_gain = loss, 0
            return
        self.validations_without_gain += 1
        if self.validations_without_gain >= patience:
            self.plateaus, self.validations_without_gain = self.plateaus + 1, 0


def rate_factor(schedule: ScheduleSettings, progress: RunState, budget_used: float) -> float:
    falls = {
        "constant": 0,
        "exponential": progress.step // schedule.every,
        "plateau": progress.plateaus,
    }
    factor = schedule.factor ** falls[schedule.kind]
    factor *= min(1, (progress.step + 1) / (schedule.warmup_steps + 1))
    if schedule.cooldown:
        factor *= min(1, (1 - budget_used) / schedule.cooldown)
    return factor
