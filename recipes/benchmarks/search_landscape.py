"""Compares PPO and random search on a made-up landscape whose optimum is known.

The space, the parameter counts and the budget are the paper's. The score is 15.2 dB, less a
loss for each dimension that grows with the square of its distance from the baseline.

    python recipes/benchmarks/search_landscape.py [SEEDS]
"""

import sys
from statistics import mean, median, stdev

import torch

from secli.models.registry import build_model
from secli.search.run import resolve_search
from secli.search.space import Space, name_of
from secli.search.strategies import Evaluation, Search

# What the smallest option of each dimension costs, in dB.
LOSSES = {"encoder": 0.4, "bottleneck": 1.2, "repeats": 1.0, "blocks": 1.6}
LOSSES |= {"expansion": 0.5, "visual": 0.3}
BUDGETS = (10, 20, 35, 70)
STRATEGIES = {
    "PPO with masks": ["search.strategy=ppo"],
    "PPO with penalties": ["search.strategy=ppo-penalties"],
    "Masks, learning off": ["search.strategy=ppo", "search.controller.rate=0"],
    "Random search": ["search.strategy=random", f"search.candidates={max(BUDGETS)}"],
}


def landscape(space, base):
    evaluations = {}
    for point in space.points():
        with torch.device("meta"):
            cost = sum(x.numel() for x in build_model(space.model(base, point)).parameters())
        score = 15.2
        for name, value in space.values(point).items():
            options = space.dimensions[name]
            score -= LOSSES[name] * (1 - options.index(value) / (len(options) - 1)) ** 2
        evaluations[point] = Evaluation(score, cost)
    return evaluations


def searched(evaluations, sets):
    _, settings = resolve_search("av", {}, sets)
    search = Search(
        Space(settings),
        settings,
        lambda points: map(evaluations.get, points),
        lambda points: (evaluations[point].cost for point in points),
    )
    return search, list(search.run())


def spread(values, digits=3):
    return f"{mean(values):.{digits}f} ± {stdev(values) / len(values) ** 0.5:.{digits}f}"


def main(seeds=20):
    torch.set_num_threads(1)
    config, settings = resolve_search("av", {}, [])
    evaluations = landscape(Space(settings), config.model)
    everything, _ = searched(evaluations, ["search.strategy=random", "search.candidates=324"])
    optimum = max(evaluations, key=everything.reward)
    top = everything.reward(optimum)
    print(f"Optimum {name_of(optimum)}, reward {top:.4f}. Means ± standard errors.\n")
    titles = [f"Shortfall at {budget}" for budget in BUDGETS]
    titles += ["Optimum found", "Candidates", "Steps to 0.02", "Late reward", "Late violations"]
    print("| Strategy |", " | ".join(titles), "|\n" + "|---" * (len(titles) + 1) + "|")
    for label, sets in STRATEGIES.items():
        runs = [searched(evaluations, [*sets, f"search.seed={n}"]) for n in range(int(seeds))]
        rewards = [[search.reward(point) for point in search.found] for search, _ in runs]
        cells = [spread([top - max(found[:budget]) for found in rewards]) for budget in BUDGETS]
        near = [
            next((n for n, step in enumerate(steps) if step.reward > top - 0.02), float("inf"))
            for _, steps in runs
        ]
        late = [steps[-50:] for _, steps in runs]
        cells += [
            f"{sum(optimum in list(s.found)[: max(BUDGETS)] for s, _ in runs)} of {len(runs)}",
            f"{mean(map(len, rewards)):.0f}",
            f"{median(near):.0f}",
            spread([mean(step.reward for step in steps) for steps in late], 2),
            f"{mean(step.violation for steps in late for step in steps):.0%}",
        ]
        print(f"| {label} |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
