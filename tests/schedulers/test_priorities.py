"""Of the tasks that are ready, in any module, the one with the lowest rank goes first."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import eventually, sample_task

from graphpm.schedulers.local import LocalScheduler
from graphpm.schedulers.priorities import Priorities
from graphpm.schedulers.scheduler import Batch


def ranked(ranks):
    return [sample_task(n, rank=(1, rank)) for n, rank in enumerate(ranks)]


def run(scheduler, tasks, work):
    scheduler.compute(Batch(tasks, lambda t: lambda *_: (work(t), None), {}, "", lambda *_: None))


@given(st.lists(st.lists(st.text("abc", max_size=2), max_size=6), max_size=6))
def test_priorities_follow_the_ranks_of_all_batches_and_then_their_arrival(batches):
    priorities, found = Priorities(), []
    with ExitStack() as under_way:
        for ranks in batches:
            numbers = under_way.enter_context(priorities.of(tasks := ranked(ranks)))
            found += [(t.rank, len(found) + n, -numbers[t.key]) for n, t in enumerate(tasks)]
    in_order = [number for _, _, number in sorted(found)]
    assert in_order == sorted(set(in_order))


def test_batches_whose_keys_cannot_be_compared_go_in_turn():
    priorities = Priorities()
    with priorities.of(ranked([1])) as first, priorities.of(ranked(["b", "a"])) as second:
        assert first["test 0"] > second["test 1"] > second["test 0"]


def test_two_modules_tasks_take_turns_by_rank():
    started, gate = [], threading.Event()
    with LocalScheduler("threads", 1) as scheduler, ThreadPoolExecutor(3) as drivers:
        drivers.submit(run, scheduler, ranked([0]), lambda _: (started.append(0), gate.wait(60)))
        eventually(lambda: started)
        for ranks in ([5, 1, 3], [2, 6, 4]):
            drivers.submit(run, scheduler, ranked(ranks), lambda t: started.append(t.rank[1]))
        eventually(lambda: len(scheduler._pool._waiting) == 6)
        gate.set()
    assert started == [0, 1, 2, 3, 4, 5, 6]


@pytest.mark.parametrize("kind", ["sync", "threads"])
def test_an_urgent_task_overtakes_those_that_were_ready_before_it(kind):
    first, started = sample_task("first"), []
    tasks = [first, sample_task("late", rank=(1, 0)), sample_task("urgent", first.value)]
    with LocalScheduler(kind, 1) as scheduler:
        run(scheduler, tasks, lambda task: started.append(task.key))
    assert started == ["test first", "test urgent", "test late"]
