"""Compares the surrogate with random search within the budget, on `search_landscape.py`'s score.

    python recipes/benchmarks/search_surrogate.py [SEEDS]

With luck, each seed adds its own Gaussian error to each point's score. The winner is the best by
those scores, and is judged without them.
"""

import sys
from itertools import islice

import numpy as np
from search_landscape import landscape, searched, spread

from secli.search.run import resolve_search
from secli.search.space import Space

LUCK_DB = (0, 0.3)
COLUMNS = (("Surrogate", 10), ("Surrogate", 20), ("Random", 20), ("Random", 40))


def main(seeds=50):
    config, settings = resolve_search("av", {}, [])
    space = Space(settings)
    truth = landscape(space, config.model)
    within = {point for point, found in truth.items() if found.cost <= settings.budget}
    best = max(truth[point].score for point in within)
    print(f"{len(within)} points are within the budget. Shortfall in dB ± standard error.\n")
    titles = (f"{name}, {count}" for name, count in COLUMNS)
    print("| Luck |", " | ".join(titles), "|\n" + "|---" * (len(COLUMNS) + 1) + "|")
    for luck in LUCK_DB:
        shortfalls = []
        for seed in range(int(seeds)):
            errors = np.random.default_rng([1, seed]).normal(0, luck, len(truth))
            seen = {p: x._replace(score=x.score + e) for (p, x), e in zip(truth.items(), errors)}
            search, _ = searched(seen, ["search.strategy=surrogate", f"search.seed={seed}"])
            drawn = islice(filter(within.__contains__, space.shuffled(seed)), COLUMNS[-1][1])
            tried = {"Surrogate": list(search.found), "Random": list(drawn)}
            winners = (max(tried[name][:count], key=seen.get) for name, count in COLUMNS)
            shortfalls.append([best - truth[winner].score for winner in winners])
        print(f"| {luck} |", " | ".join(map(spread, zip(*shortfalls))), "|", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
