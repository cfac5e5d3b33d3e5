import pytest
from search_cases import made_up_cost, searched

from secli.errors import SecliError


def peaked(point):
    """Best at a point that is neither the largest nor the smallest within the budget."""
    return 9 - sum(
        (value / ideal - 1) ** 2 for value, ideal in zip(point, (256, 128, 2, 8, 2, 128))
    )


@pytest.mark.parametrize("workers", [1, 3])
def test_it_trains_twenty_within_the_budget_from_the_largest(workers):
    search, _, asked = searched(strategy="surrogate", workers=workers)
    within = [p for p in search.space.points() if made_up_cost(p) <= search.settings.budget]
    assert len(set(asked)) == len(asked) == 20 and set(asked) < set(within)
    assert made_up_cost(asked[0]) == max(map(made_up_cost, within))
    assert search.reward(asked[0]) == 1


@pytest.mark.parametrize("seed", range(3))
def test_it_finds_a_peak_among_140_points(seed):
    search, _, _ = searched(peaked, strategy="surrogate", seed=seed)
    assert sum(made_up_cost(p) <= search.settings.budget for p in search.space.points()) == 140
    assert peaked(search.winner()) == 9


def test_it_ends_when_all_within_the_budget_are_tried_even_with_equal_scores():
    search, _, asked = searched(lambda _: 0.0, strategy="surrogate", budget=700_000)
    assert set(asked) == {p for p in search.space.points() if made_up_cost(p) <= 700_000}
    assert 4 < len(asked) < 20


def test_episodes_bound_it_as_they_do_random_search():
    assert len(searched(strategy="surrogate", episodes=1)[2]) == 6


def test_a_vast_space_is_sampled():
    options = {name: list(range(1, 30)) for name in ("a", "b", "c", "d")}
    search, _, asked = searched(strategy="surrogate", dimensions=options, budget=1e9, candidates=6)
    assert len(set(asked)) == 6 and all(map(search.fits, asked))


def test_a_budget_that_nothing_meets_is_refused_with_the_lowest_cost():
    with pytest.raises(SecliError, match=r"one of 419,430\.4 or more"):
        searched(strategy="surrogate", budget=1000)
