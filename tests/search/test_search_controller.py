import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from search_cases import configured, searched

from secli.errors import SecliError
from secli.search.controller import Controller, Episode, advantages
from secli.search.proxy import fit_line
from secli.search.settings import ControllerSettings
from secli.search.space import Space
from secli.search.strategies import Evaluation


def test_the_papers_space_has_324_configurations_and_288_under_its_cap():
    points = list(Space(configured()).points())
    assert len(points) == 324 and (192, 192, 3, 6, 2.0, 128) in points
    smaller = {"constraints": {"depth": {"at_most": 24}}}
    assert len(list(Space(configured(**smaller, baseline={"blocks": 6})).points())) == 288
    with pytest.raises(SecliError, match="baseline"):
        Space(configured(**smaller))


def test_masks_allow_exactly_the_moves_within_the_space():
    space = Space(configured())
    allowed = [name for name, ok in zip(space.actions, space.mask(space.baseline)) if ok]
    assert allowed == ["bottleneck-", "repeats-", "blocks-", "expansion-", "visual-"]
    points = set(space.points())
    for point in points:
        for action in (n for n, ok in enumerate(space.mask(point)) if ok):
            moved = space.move(point, action)
            assert moved in points and space.move(moved, action ^ 1) == point
    assert set(space.shuffled(seed=0)) == points


@settings(max_examples=8)
@given(st.integers(0, 999), st.sampled_from([0, 0.3, 1]), st.integers(1, 4))
def test_a_masked_action_is_never_taken(seed, epsilon, workers):
    controller = {"units": 8, "epsilon": epsilon, "rate": 0.1}
    search, steps, asked = searched(seed=seed, workers=workers, episodes=6, controller=controller)
    assert len(steps) == 1 + 30 * workers and not any(step.violation for step in steps)
    assert all(map(search.space.allows, asked)) and len(set(asked)) == len(asked)


def test_without_masks_a_violation_keeps_the_state_and_costs_ten():
    search, steps, _ = searched(strategy="ppo-penalties", episodes=1, episode_steps=30)
    pairs = [pair for pair in zip(steps, steps[1:]) if pair[1].violation]  # noqa: RUF007
    assert pairs
    for before, step in pairs:
        assert step.point == before.point and step.reward == search.reward(step.point) - 10


def test_each_episode_starts_at_the_best_so_far():
    search, steps, _ = searched(episodes=8)
    for number in range(1, len(steps), 5):
        best = max((step.point for step in steps[:number]), key=search.reward)
        action = search.space.actions.index(steps[number].action)
        assert search.space.move(best, action) == steps[number].point


@pytest.mark.parametrize("strategy", ["surrogate", "ppo", "ppo-penalties", "random"])
@pytest.mark.parametrize("workers", [1, 4])
def test_every_strategy_keeps_to_the_same_number_of_candidates(strategy, workers):
    runs = [searched(strategy=strategy, workers=workers, candidates=14) for _ in range(2)]
    assert len(set(runs[0][2])) == len(runs[0][2]) == 14
    assert runs[0][1] == runs[1][1]


def test_the_reward_is_the_papers_and_the_winner_is_within_budget():
    search, _, _ = searched(candidates=1)
    start, near, inside = search.space.baseline, (1,), (2,)
    search.found = {
        start: Evaluation(15.2, 22e6),
        near: Evaluation(15.2, 2.91e6),
        inside: Evaluation(14.5, 2.9e6),
    }
    assert [search.reward(start), search.reward(inside)] == pytest.approx([-3.61, 0.95], abs=0.005)
    assert search.reward(near) > search.reward(inside) and search.winner() == inside


@given(st.lists(st.tuples(st.floats(-9, 9), st.floats(-9, 9)), min_size=1, max_size=6))
def test_advantages_are_discounted_sums_of_errors(pairs):
    rewards, values = zip(*pairs)
    errors = [r + 0.9 * after - v for r, v, after in zip(rewards, values, [*values[1:], 0])]
    expected = [sum(x * 0.45**n for n, x in enumerate(errors[t:])) for t in range(len(pairs))]
    actual = advantages(torch.tensor([rewards]), torch.tensor([values]), 0.9, 0.5)
    assert actual[0].tolist() == pytest.approx(expected, abs=1e-4)


def test_ppo_comes_to_prefer_the_rewarded_action():
    controller = Controller([1.0], 4, ControllerSettings(units=16, rate=1e-2), seed=0)
    states, masks = torch.ones(16, 1, 1), torch.tensor([True, True, True, False]).repeat(16, 1, 1)
    for _ in range(20):
        actions = controller.act(states, masks)[:, None]
        controller.learn(Episode(states, masks, actions, (actions == 2).float()))
    policy, chances, _ = controller(states, masks)
    assert policy.probs[0, 0, 2] > 0.9
    assert chances[0, 0].tolist() == pytest.approx([0.1, 0.1, 0.8, 0], abs=0.05)
    assert chances[0, 0, 3] == 0


def test_the_regression_is_used_only_if_it_rises():
    assert fit_line([1, 2, 4], [5, 7, 11]) == pytest.approx((2, 3))
    assert fit_line([1, 2, 4], [3, 2, 1]) is None and fit_line([1, 1, 1], [1, 2, 3]) is None
