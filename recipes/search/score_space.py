"""Trains the points of `av-small` as its search would, and appends a row for each to a table.

    python recipes/search/score_space.py TABLE --speech VIDEOS --valid MIXED [--set KEY=VALUE]...

Rows that the table has are not made again. A few points come first, with several seeds each, and
then all, from the cheapest. The scores are those that `secli search` gives with the same options;
but here the candidates share their batches and leave no run folders.
"""

import argparse
from functools import cache
from itertools import islice
from pathlib import Path

import torch

from secli import allocator
from secli.manifest import format_record, read_records
from secli.search.costs import parameters_of
from secli.search.proxy import mean_si_snr
from secli.search.run import resolve_search
from secli.search.space import Space, name_of
from secli.training.batches import batches, inputs_of, load_data
from secli.training.hardware import ProcessGroup
from secli.training.learner import Learner
from secli.training.optimiser import RunState, rate_factor

SEEDS = 3


def scorer(config):
    """A function from a model's configuration and a seed to its gain in SI-SNR."""
    group = ProcessGroup(config)

    @cache
    def examples(seed):
        seeded = config.model_copy(update={"seed": seed})
        data = load_data(seeded)
        data.refuse_leaks()
        training = list(islice(batches(data.examples, 0, seeded, group), config.steps))
        return training, [data.valid[number] for number in range(len(data.valid))]

    def score(model, seed):
        training, valid = examples(seed)
        learner = Learner(config.model_copy(update={"model": model, "seed": seed}), group)
        with group.assembled(), learner.stepping():
            for step, batch in enumerate(training):
                factor = rate_factor(config.schedule, RunState(step), step / config.steps)
                learner.step(batch, step, config.optimiser.rate * factor)
        network, enhanced = learner.model.eval(), []
        for pair in valid:
            with torch.no_grad():
                estimate = network(**{name: x[None] for name, x in inputs_of(pair).items()})
            enhanced.append(pair | {"noisy": estimate.samples[0]})
        return mean_si_snr(enhanced) - mean_si_snr(valid)

    return score


def repeats(costs, budget, count):
    """Each seed of `count` points within the budget, spread evenly from the cheapest."""
    within = [point for point in sorted(costs, key=costs.get) if costs[point] <= budget]
    places = {round(n * (len(within) - 1) / (count - 1)) for n in range(count)}
    return [(within[place], seed) for seed in range(SEEDS) for place in sorted(places)]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("table", type=Path)
    for name in ("speech", "noise", "valid"):
        parser.add_argument(f"--{name}", required=name != "noise")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    parser.add_argument("--repeated", type=int, default=8, help="points with several seeds")
    parser.add_argument("--only-repeated", action="store_true")
    options = parser.parse_args()
    torch.set_num_threads(1)
    allocator.keep_everything()
    data = {name: x for name in ("speech", "noise", "valid") if (x := getattr(options, name))}
    config, settings = resolve_search("av-small", {"data": data}, options.set)
    config = config.model_copy(update={"steps": settings.proxy_steps})
    space, score, table = Space(settings), scorer(config), options.table
    models = {point: space.model(config.model, point) for point in space.points()}
    costs = {point: parameters_of(model) for point, model in models.items()}
    done = {(row["name"], row["seed"]) for row in read_records(table)} if table.exists() else ()
    plan = repeats(costs, settings.budget, options.repeated)
    if not options.only_repeated:
        plan += [(point, 0) for point in [space.baseline, *sorted(costs, key=costs.get)]]
    for point, seed in dict.fromkeys(plan):
        if (name_of(point), seed) not in done:
            row = {"name": name_of(point), "seed": seed, "parameters": costs[point]}
            row["si_snri"] = round(score(models[point], seed), 4)
            with table.open("a") as file:
                print(format_record(row), file=file)


if __name__ == "__main__":
    main()
