"""Replays each strategy on a table of `av-small`'s scores, and prints Markdown.

    python recipes/search/replay.py recipes/search/av-small.jsonl --plot search-replay.png

A point that the table lacks must be over the budget. It gets the mean of the others' scores.
A table `--beside` it, of another proxy, is only checked for how well it ranks.
"""

import argparse
import sys
from collections import defaultdict
from itertools import accumulate, islice
from pathlib import Path
from statistics import fmean

import numpy as np
import torch
from matplotlib.figure import Figure
from scipy.stats import spearmanr

from secli.manifest import read_records
from secli.metrics.summary import Mean
from secli.report.plots import save_figure
from secli.report.tables import markdown_table
from secli.search.costs import parameters_of
from secli.search.run import resolve_search
from secli.search.space import Space, name_of
from secli.search.strategies import Evaluation, Search, Step

COUNTS = (5, 10, 20, 40)
# Enough for every strategy to get to its last candidate.
EPISODES = 100
STRATEGIES = {
    "Surrogate": "surrogate",
    "PPO with masks": "ppo",
    "PPO with penalties": "ppo-penalties",
    "Random search": "random",
    "Random, within the budget": None,
}


def by_point_and_seed(rows):
    scores = defaultdict(dict)
    for row in rows:
        scores[row["name"]][row["seed"]] = row["si_snri"]
    return scores


def reliability(scores):
    """Of the points with every seed: how much is the candidate, and how much its luck."""
    seeds = max(map(len, scores.values()))
    table = np.array([[x[n] for n in range(seeds)] for x in scores.values() if len(x) == seeds])
    # What a seed adds to every candidate changes no ranking.
    residuals = table - table.mean(0) - table.mean(1, keepdims=True) + table.mean()
    luck = (residuals**2).sum() / (len(table) - 1) / (seeds - 1)
    candidates = max(table.mean(1).var(ddof=1) - luck / seeds, 0)
    agreement = [spearmanr(table[:, a], table[:, b])[0] for a in range(seeds) for b in range(a)]
    return {
        "Points": len(table),
        "Seeds": seeds,
        "Mean, dB": round(float(table.mean()), 2),
        "Deviation among candidates, dB": round(candidates**0.5, 2),
        "By seed, dB": round(float(luck) ** 0.5, 2),
        "Rank correlation of two seeds": round(fmean(agreement), 2),
    }


class Replays:
    def __init__(self, rows):
        config, self.settings = resolve_search("av-small", {}, [f"search.episodes={EPISODES}"])
        self.space = Space(self.settings)
        scored = {row["name"]: row for row in rows if row["seed"] == 0}
        typical, self.table = fmean(row["si_snri"] for row in scored.values()), {}
        for point in self.space.points():
            if row := scored.get(name_of(point)):
                self.table[point] = Evaluation(row["si_snri"], row["parameters"])
                continue
            cost = parameters_of(self.space.model(config.model, point))
            if cost <= self.settings.budget or point == self.space.baseline:
                sys.exit(f"the table has no score for {name_of(point)}")
            self.table[point] = Evaluation(typical, cost)
        self.unscored = len(self.table) - len(scored)
        # It gives every strategy the paper's reward, over the baseline's score.
        self.judge = self._search(strategy="ppo")
        self.judge.found = self.table

    def _search(self, **changes):
        return Search(
            self.space,
            self.settings.model_copy(update={"candidates": max(COUNTS), **changes}),
            lambda points: [self.table[point] for point in points],
            lambda points: [self.table[point].cost for point in points],
        )

    def steps(self, strategy, seed):
        if strategy:
            return list(self._search(strategy=strategy, seed=seed).run())
        within = islice(filter(self.judge.fits, self.space.shuffled(seed)), max(COUNTS))
        return [Step(0, point, self.judge.reward(point)) for point in within]

    def curve(self, steps):
        """The reward of the winner after each number of candidates."""
        points = dict.fromkeys(step.point for step in steps)
        winners = accumulate(points, lambda *two: max(two, key=self.judge.standing))
        rewards = list(map(self.judge.reward, winners))
        return rewards + rewards[-1:] * (max(COUNTS) - len(rewards))

    def way_in(self, steps):
        """The steps, and the candidates, until one is within the budget."""
        first = next((n for n, x in enumerate(steps) if self.judge.fits(x.point)), len(steps))
        return first, len({step.point for step in steps[: first + 1]})


def draw(curves, best, path):
    figure = Figure((9, 4), layout="constrained")
    whole, top = figure.subplots(1, 2)
    for axes in (whole, top):
        for label, curve in curves.items():
            counts, (means, margins) = range(1, len(curve) + 1), np.array([x[:2] for x in curve]).T
            axes.plot(counts, means, label=label)
            axes.fill_between(counts, means - margins, means + margins, alpha=0.25)
        axes.axhline(best, color="0.3", linestyle="--", label="Best in the table")
        axes.set(xlabel="candidates trained", ylabel="the winner's reward")
        axes.spines[["top", "right"]].set_visible(False)
    reach = best - min(curve[COUNTS[2] - 1].value for curve in curves.values())
    top.set_ylim(best - 1.5 * reach - 0.01, best + 0.1 * reach + 0.001)
    legend = whole.get_legend_handles_labels()
    figure.legend(*legend, loc="outside upper center", ncols=3, frameon=False, fontsize="small")
    save_figure(figure, path)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("table", type=Path)
    parser.add_argument("--beside", type=Path, action="append", default=[])
    parser.add_argument("--seeds", type=int, default=100)
    parser.add_argument("--plot", type=Path)
    options = parser.parse_args()
    torch.set_num_threads(1)
    checks = (
        {"Table": path.name, **reliability(by_point_and_seed(read_records(path)))}
        for path in (options.table, *options.beside)
    )
    print(*markdown_table(list(checks)), sep="\n", flush=True)

    replays = Replays(list(read_records(options.table)))
    judge, curves, summary = replays.judge, {}, []
    best = judge.reward(judge.winner())
    for label, strategy in STRATEGIES.items():
        runs = [replays.steps(strategy, seed) for seed in range(options.seeds)]
        rewards = list(zip(*map(replays.curve, runs)))
        curves[label] = list(map(Mean.of, rewards))
        steps, candidates = map(Mean.of, zip(*map(replays.way_in, runs)))
        row = {"Strategy": label, **{f"At {n}": curves[label][n - 1] for n in COUNTS}}
        row["Best found by 20"] = rewards[19].count(best)
        summary.append(row | {"Steps to the budget": steps, "Candidates to it": candidates})
    print(
        f"\nOf {len(replays.table)} points, {sum(map(judge.fits, replays.table))} are within the"
        f" budget, and {replays.unscored} others have no score. The best is"
        f" {name_of(judge.winner())}, with a reward of {best:.3f}. Means over {options.seeds}"
        " seeds, with 95% intervals.\n"
    )
    goal = curves["Random, within the budget"][-1].value
    for row, curve in zip(summary, curves.values()):
        reached = (count for count, mean in enumerate(curve, 1) if mean.value >= goal)
        row["Candidates to match 40 within"] = next(reached, None)
    print(*markdown_table(summary), sep="\n")
    if options.plot:
        draw(curves, best, options.plot)


if __name__ == "__main__":
    main()
