"""Turns a batch into a Dask graph."""

import pickle
import threading
from collections.abc import Mapping
from typing import Any

import dask.config
from dask.base import annotate
from dask.task_spec import Task as DaskTask
from dask.task_spec import TaskRef
from distributed import Future

from graphpm.plan.task import AnyTask
from graphpm.schedulers.cluster.remote import Sender, perform
from graphpm.schedulers.scheduler import Batch
from graphpm.schedulers.workspace import WorkerLost

_INLINE_BYTES = 4096  # A larger input travels outside the graph.
# A large link's graph has the plans of thousands of regions. No user could act on Dask's warning.
_NO_ADVICE = {"distributed.admin.large-graph-warning-threshold": "1TB"}
_configuring = threading.Lock()  # Dask's settings are those of the whole process.


class _QueuedTask(DaskTask):
    """Dask queues it by priority for the next free thread. Otherwise it would go to the worker with
    its input, which for every shard is the same one."""

    @property
    def data_producer(self) -> bool:
        return True


def submit(
    client: Any, batch: Batch, sender: Sender, annotations: Mapping[str, Mapping[str, Any]]
) -> "dict[str, Future[Any]]":
    """Returns the futures of the batch's ends, and of all the tasks on its module. Those change the
    module, so Dask must never need to run one again."""
    # Dask's dashboard groups tasks by the words of a key, as in "graphpm-compile".
    keys = {t.key: (f"graphpm-{t.kind}-{sender.batch}", n) for n, t in enumerate(batch.tasks)}
    refs = {key: TaskRef(own) for key, own in keys.items()}
    inputs = _sent(client, batch) | refs

    def for_dask(task: AnyTask) -> DaskTask:
        queued = task.shard or refs.keys().isdisjoint(task.inputs)
        # `follows` is left to the priorities. As an edge, it would cost each extraction a trip to
        # the scheduler, during which the module's worker would take up a long task.
        return (_QueuedTask if queued else DaskTask)(
            keys[task.key],
            perform,
            *(sender, task.key, batch.slot if task.site == "module" else None),
            *(pickle.dumps(batch.bind(task)), task.items_read),
            *(inputs[key] for key in (*task.inputs, *task.after)),
        )

    graph = {keys[task.key]: for_dask(task) for task in batch.tasks}
    held = list({*batch.ends, *(task.key for task in batch.tasks if task.site == "module")})
    by_own_key: dict[str, Any] = {
        name: {keys[key]: value for key, value in values.items()}.get
        for name, values in annotations.items()
    }
    with annotate(**by_own_key), _configuring, dask.config.set(_NO_ADVICE):
        futures = client.get(graph, [keys[key] for key in held], sync=False, fifo_timeout="1h")
    return dict(zip(held, futures, strict=True))


def _sent(client: Any, batch: Batch) -> dict[str, Any]:
    """The inputs that are not made in the batch, each as a future or as a small pickle."""
    own = {task.key for task in batch.tasks}
    given = {key: batch.given[key] for task in batch.tasks for key in task.inputs if key not in own}
    sent = {
        key: value if isinstance(value, Future) else pickle.dumps(value)
        for key, value in given.items()
    }
    large = [
        key for key, one in sent.items() if isinstance(one, bytes) and len(one) > _INLINE_BYTES
    ]
    try:
        scattered = client.scatter([sent[k] for k in large], hash=False, timeout=5) if large else ()
    except OSError:
        raise WorkerLost("no worker could take its input") from None
    return sent | dict(zip(large, scattered, strict=True))
