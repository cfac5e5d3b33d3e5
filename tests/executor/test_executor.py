import time
from functools import partial
from itertools import count, islice
from operator import neg

import pytest
from hypothesis import given
from hypothesis import strategies as st
from process_jobs import dies_on_sevens, dies_once, sleep

from secli.errors import SecliError
from secli.executor import Executor
from secli.executor.processes import Processes
from secli.executor.threads import Threads, in_background

EXECUTORS = [Executor, lambda: Threads(3), lambda: Processes(2)]


@pytest.mark.parametrize("make", EXECUTORS)
def test_results_keep_their_order(make):
    delays = [0.03, 0, 0.01, 0, 0.02]
    with make() as executor:
        assert list(executor.map(sleep, delays)) == delays


@pytest.mark.parametrize("make", EXECUTORS)
def test_an_endless_input_is_read_only_so_far_ahead(make):
    numbers = count()
    with make() as executor:
        assert list(islice(executor.map(neg, numbers), 3)) == [0, -1, -2]
    assert next(numbers) <= 3 + executor.most_waiting


@pytest.mark.parametrize("make", EXECUTORS)
def test_a_jobs_error_reaches_the_caller(make):
    with make() as executor, pytest.raises(ValueError, match="seven"):
        list(executor.map(int, ["6", "seven"]))


def test_a_dead_process_costs_only_its_own_item():
    with Processes(2) as executor:
        results = list(executor.map(dies_on_sevens, range(20), str))
    assert results == [str(n) if n % 10 == 7 else -n for n in range(20)]


def test_a_job_whose_process_died_is_tried_again(tmp_path):
    with Processes(2) as executor:
        assert list(executor.map(dies_once, [tmp_path / "once"])) == ["once"]
        with pytest.raises(SecliError, match="a worker died"):
            list(executor.map(dies_on_sevens, [7]))


def test_leaving_does_not_wait_for_a_long_job():
    with Processes(2) as executor:
        pending = executor.submit(partial(time.sleep, 3_600))
    assert pending.done()


@given(st.lists(st.integers()))
def test_a_step_in_the_background_takes_the_items_in_turn(items):
    seen = []
    assert list(in_background(lambda item: seen.append(item) or -item, items)) == [
        -x for x in items
    ]
    assert seen == items
