"""The update rule and its learning-rate schedule."""

from dataclasses import dataclass, field

import torch
from torch import Tensor, nn

from secli.training.config import OptimiserSettings, ScheduleSettings


class Optimiser:
    """AdamW, or Muon for the weight matrices and AdamW for the rest."""

    def __init__(self, model: nn.Module, settings: OptimiserSettings) -> None:
        self.settings = settings
        self.parameters = [weight for weight in model.parameters() if weight.requires_grad]
        # Muon takes only two axes, so it is given flat views that share the weights' memory.
        self._matrices: list[tuple[Tensor, Tensor]] = []
        others = []
        for name, weight in model.named_parameters():
            if not weight.requires_grad:
                continue
            rows = weight.shape[0] if name.endswith(".weight") else weight.shape[:-1].numel()
            matrix = weight.detach().view(rows, -1)
            if settings.kind == "muon" and name.endswith("weight") and min(matrix.shape) >= 8:
                self._matrices.append((weight, matrix))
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
            views = [view for _, view in self._matrices]
            self.rules.append(
                torch.optim.Muon(views, weight_decay=decay, adjust_lr_fn="match_rms_adamw")
            )

    def step(self, rate: float) -> bool:
        """Apply and clear the gradients. If they are not finite, change nothing and say so."""
        norm = nn.utils.clip_grad_norm_(self.parameters, self.settings.gradient_norm, foreach=True)
        finite = bool(norm.isfinite())
        if finite:
            for weight, view in self._matrices:
                view.grad = None if weight.grad is None else weight.grad.reshape(view.shape)
            for rule in self.rules:
                rule.param_groups[0]["lr"] = rate
                rule.step()
        for weight in self.parameters:
            weight.grad = None
        return finite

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
