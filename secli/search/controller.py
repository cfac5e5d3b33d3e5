"""The LSTM actor-critic, and its PPO update."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.distributions import Categorical

from secli.search.settings import ControllerSettings


class Episode(NamedTuple):
    """Each is (walkers, steps, ...)."""

    states: Tensor
    masks: Tensor
    actions: Tensor
    rewards: Tensor


def advantages(rewards: Tensor, values: Tensor, discount: float, gae_lambda: float) -> Tensor:
    """Generalised advantage estimates. Nothing is expected after an episode's last step."""
    errors = rewards + discount * nn.functional.pad(values[:, 1:], (0, 1)) - values
    for step in reversed(range(errors.shape[1] - 1)):
        errors[:, step] += discount * gae_lambda * errors[:, step + 1]
    return errors


class Controller(nn.Module):
    def __init__(
        self, baseline: list[float], actions: int, settings: ControllerSettings, seed: int
    ) -> None:
        super().__init__()
        self.settings, self.baseline = settings, torch.tensor(baseline)
        # Training a candidate reseeds PyTorch, and a resumed search trains none at first.
        self.generator = torch.Generator().manual_seed(seed)
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(seed)
            self.first_memory = nn.Linear(len(baseline), 2 * settings.layers * settings.units)
            self.lstm = nn.LSTM(len(baseline), settings.units, settings.layers, batch_first=True)
            self.actor = nn.Linear(settings.units, actions)
            self.critic = nn.Linear(settings.units, 1)
        self.optimiser = torch.optim.AdamW(
            self.parameters(), settings.rate, weight_decay=settings.weight_decay, fused=True
        )

    def forward(self, states: Tensor, masks: Tensor) -> tuple[Categorical, Tensor, Tensor]:
        """The policy, each action's chance once exploration is mixed in, and the values."""
        memory = self.first_memory(self.baseline).view(2, self.settings.layers, 1, -1)
        hidden, _ = self.lstm(states, memory.repeat(1, 1, len(states), 1).unbind())
        policy = Categorical(logits=self.actor(hidden).masked_fill(~masks, -torch.inf))
        uniform = masks / masks.sum(-1, keepdim=True)
        chances = torch.lerp(policy.probs, uniform, self.settings.epsilon)
        return policy, chances, self.critic(hidden)[..., 0]

    @torch.no_grad()
    def act(self, states: Tensor, masks: Tensor) -> Tensor:
        """Each walker's next action, given its episode so far."""
        chances = self(states, masks)[1][:, -1]
        return torch.multinomial(chances, 1, generator=self.generator)[:, 0]

    def learn(self, episode: Episode) -> None:
        settings, taken = self.settings, episode.actions[..., None]
        with torch.no_grad():
            _, old_chances, old_values = self(episode.states, episode.masks)
        gains = advantages(episode.rewards, old_values, settings.discount, settings.gae_lambda)
        returns = gains + old_values
        if gains.numel() > 1:
            gains = (gains - gains.mean()) / (gains.std() + 1e-8)
        for _ in range(settings.passes):
            policy, chances, values = self(episode.states, episode.masks)
            ratio = (chances.gather(-1, taken) / old_chances.gather(-1, taken))[..., 0]
            clipped = ratio.clamp(1 - settings.clip, 1 + settings.clip)
            loss = (
                -torch.minimum(ratio * gains, clipped * gains)
                + settings.value_weight * (values - returns).square()
                - settings.entropy_weight * policy.entropy()
            )
            self.optimiser.zero_grad()
            loss.mean().backward()
            nn.utils.clip_grad_norm_(self.parameters(), settings.gradient_norm, foreach=True)
            self.optimiser.step()
