"""The options of every run, whatever it runs."""

import errno
import logging
import sys
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, fields
from functools import cached_property
from pathlib import Path
from typing import Any, TypedDict

from graphpm.engine.crashes import CrashHandler
from graphpm.engine.observers import BisectionStep, Observers
from graphpm.engine.run import Run
from graphpm.engine.timeline import Progress
from graphpm.errors import Error, as_error, explain
from graphpm.llvm.source import StrPath
from graphpm.llvm.target import Target
from graphpm.observe.debug import Debug
from graphpm.observe.instrumentation import Instrumentation
from graphpm.observe.observation import Observation
from graphpm.passes.tree import Pass
from graphpm.pipeline.identity import with_effects
from graphpm.pipeline.recipe import Recipe
from graphpm.plan.goal import Order
from graphpm.plan.scheduling.built_in import SCHEDULES, serial
from graphpm.plan.scheduling.interface import Place, Schedule
from graphpm.python_passes.user_code import Portable, load_function
from graphpm.schedulers.local import SCHEDULERS, LocalScheduler
from graphpm.schedulers.scheduler import Scheduler
from graphpm.serialization.cache import DEFAULT_SIZE, Store
from graphpm.serialization.files import check_writable
from graphpm.tasks.job import Job

_REMARKS = "pass-remarks-output"
_SHORTAGES = (errno.ENOMEM, errno.EMFILE, errno.ENFILE, errno.EAGAIN)


class RunArguments(TypedDict, total=False):
    """The keyword options of `Pipeline.run`, `Pipeline.run_all`, `run_candidates` and `link`."""

    jobs: int | None
    """The number of workers. By default it is the number of CPUs that the process may use,
    within its cgroup's quota. A cluster uses all of its workers, and refuses this option."""
    memory: int | None
    """A bound on the run's memory in bytes, which leaves out what your process held before. Fewer
    tasks run at once where that is needed. By default it is the limit of the cgroup or the
    machine."""
    scheduler: Any
    """What runs the tasks: `"threads"`, `"processes"`, `"sync"` for the calling thread alone, the
    address of a Dask cluster, or a `distributed.Client`.

    By default LLVM's passes run on threads, and Python passes on shards run in processes. In a
    notebook, or with a `timeout`, the default is `"processes"`.
    """
    schedule: str | Schedule
    """What decides how a module is split into shards: `"parallel"`, which is the default,
    `"serial"`, which splits nothing, or a function of your own, given itself or as
    `"FILE.py:NAME"`. See docs/schedules.md."""
    grain: int | None
    """About how many instructions go into one shard. If you give it, small modules are split too,
    and 1 makes a shard of each function."""
    order: str | Order | None
    """A function that takes a `schedules.Shard` and gives a sort key, or its `"FILE.py:NAME"`. Of
    the shards that can start, the one with the lowest key goes first."""
    place: str | Place | None
    """A function that takes a `schedules.Shard` and the names of a cluster's workers, and gives
    those that may run the shard. It can also be given as `"FILE.py:NAME"`."""
    audit: bool
    """Whether to check graphpm's shortcuts. It recomputes each cache hit and each analysis that a
    Python pass claims to preserve, compares each region's symbols with the merged module's, and
    compares a link's code with that of an unsplit link."""
    cache_dir: StrPath | None
    """The folder of a cache, from which the run reuses whatever has not changed. By default there
    is no cache."""
    cache_size: int | None
    """The most that the cache may hold, in bytes. It is 2 GiB by default."""
    progress: Progress | None
    """A function that is called as the run goes on, with the name of the activity, the number of
    finished tasks and the number planned so far."""
    timeout: float | None
    """The seconds that one pass may spend on one module, SCC, function or loop before it counts as
    a crash. It needs worker processes."""
    reproducer: StrPath | None
    """Where to write the reproducer after a crash. By default it goes to the temporary folder."""
    debug: Sequence[str]
    """A list of `opt`'s debugging options, such as `["-print-after=gvn"]`. See
    docs/debugging.md."""
    instrumentation: Instrumentation | str | None
    """An `Instrumentation` that watches the run, or the `"FILE.py:NAME"` of its class."""
    detail: bool
    """Whether the trace also measures each function, each analysis and each pass's growth in
    instructions, as it does under `--trace` and `--report`."""
    follow: Collection[str]
    """The names of functions. The trace and the report keep each change that a pass makes to
    them."""


@dataclass(frozen=True)
class Options:
    jobs: int | None = None
    scheduler: Any = None  # A name, a cluster's address, or a `distributed.Client`.
    schedule: str | Schedule = "parallel"
    grain: int | None = None
    order: str | Order | None = None
    place: str | Place | None = None
    audit: bool = False
    cache_dir: StrPath | None = None
    cache_size: int | None = None
    progress: Progress | None = None
    timeout: float | None = None
    reproducer: StrPath | None = None
    debug: Sequence[str] = ()
    instrumentation: Instrumentation | str | None = None
    detail: bool = False
    follow: Collection[str] = ()
    memory: int | None = None
    _probe: BisectionStep | None = None
    _crash_handler: CrashHandler | None = None  # In place of one that writes a reproducer.
    _cache_limits: tuple[int, float] = (0, 0)  # As `files` and `seconds` in `Store`.

    @classmethod
    def of(cls, given: Mapping[str, Any]) -> "Options":
        known = [one.name for one in fields(cls)]
        if unknown := given.keys() - known:
            choices = ", ".join(name for name in known if name[0] != "_")
            raise Error(f"{min(unknown)}= is no option here; those of every run are {choices}")
        return cls(**given)

    def __post_init__(self) -> None:
        if not self.on_cluster:
            check_choice("scheduler", self.scheduler or "threads", (*SCHEDULERS, "tcp://HOST:PORT"))
        for name, value in (
            ("jobs", self.jobs),
            ("memory", self.memory),
            ("grain", self.grain),
            ("the cache's size", self.cache_size),
        ):
            if value is not None and (not isinstance(value, int) or value < 1):
                raise Error(f"{name} must be a whole number of at least 1, not {value!r}")
        if self.schedule in ("serial", serial) and self.grain is not None:
            raise Error("a grain has no meaning under the serial schedule, which splits nothing")
        if self.on_cluster and self.jobs:
            raise Error("jobs has no meaning on a cluster, which uses all of its workers")
        if self.place and not self.on_cluster:
            raise Error("place chooses among a cluster's workers, and the scheduler is local")
        if self.cache_size and not self.cache_dir:
            raise Error("the cache has a size, but no folder")
        if self.cache_dir and Path(self.cache_dir).is_file():
            raise Error(f"{self.cache_dir}: is a file, and the cache needs a folder")
        check_timeout(self.timeout)
        if self.timeout and self.scheduler in ("threads", "sync"):
            raise Error(f"a timeout needs processes: on '{self.scheduler}' no pass can be stopped")
        if isinstance(self.follow, str):
            raise Error(f"expected a list of functions to follow, not just {self.follow!r}")
        for path in filter(None, (self.reproducer, self.observation.debug.get(_REMARKS))):
            check_writable(path)

    @cached_property
    def observation(self) -> Observation:
        user: Any = self.instrumentation
        if isinstance(user, str):
            user = load_function(user, "instrumentation is")
        if isinstance(user, type) and issubclass(user, Instrumentation):
            try:
                user = user()
            except Exception as problem:
                raise Error(f"{user.__name__}: {explain(problem)}") from problem
        if user is not None and not isinstance(user, Instrumentation):
            raise Error(f"{self.instrumentation!r} is no subclass of graphpm.Instrumentation")
        return Observation(
            Debug.parse(self.debug),
            None if user is None else Portable(user),
            self.detail,
            frozenset(self.follow),
            bool(self._probe and self._probe.capture),
        )

    @property
    def on_cluster(self) -> bool:
        if isinstance(self.scheduler, str):
            return ":" in self.scheduler
        return isinstance(self.scheduler, getattr(sys.modules.get("distributed"), "Client", ()))

    @cached_property
    def _store(self) -> Store | None:
        size = self.cache_size or DEFAULT_SIZE
        if not self.cache_dir or self.observation.needs_every_pass:
            return None
        store = Store(Path(self.cache_dir).absolute(), size, *self._cache_limits)
        return store if store.is_safe() else None

    def job(self, recipe: Recipe, emit: str, target: Target) -> Job:
        named = SCHEDULES.get(self.schedule) if isinstance(self.schedule, str) else None
        schedule = Portable(named or _function(self.schedule, "a schedule is parallel, serial, or"))
        if self.cache_dir and (option := recipe.whole_module_option):
            self._turn_cache_off(f"-{option}")
        job = Job(recipe, emit, schedule, self.grain, target, self.audit, store=self._store)
        if job.cache_keys and not job.cache_keys.only_edits_ir:
            culprit = next(iter(with_effects(recipe)), "a Python pass")
            declared = recipe.catalog.find(Pass(culprit))
            has_hook = declared and declared.cache and declared.hooks
            why = (
                "has an initializer or a finalizer" if has_hook else "may do more than edit the IR"
            )
            self._notes["modules"] = f"'{culprit}' {why}"
        elif job.cache_keys and schedule.value not in SCHEDULES.values():
            self._notes["modules"] = "no key could cover a schedule of yours"
        return job

    @cached_property
    def _notes(self) -> dict[str, str]:
        """For the trace."""
        return {}

    def _turn_cache_off(self, option: str) -> None:
        if "cache" not in self._notes:
            self._notes["cache"] = why = f"{option} needs every pass to run"
            if not self._probe:
                logging.getLogger("graphpm").warning("the cache is not used, as %s", why)

    @contextmanager
    def start(self, earlier: Run | None = None, *, last: bool = True) -> Iterator[Run]:
        """A command may take several runs, each going on from an `earlier` one."""
        order = _function(self.order, "order is") if self.order else None
        observers = Observers(self.observation, self._probe)
        if self.cache_dir and (option := self.observation.needs_every_pass):
            self._turn_cache_off(option)
        if observers.numbering and self.jobs != 1:
            self._notes["jobs"] = "a limit for bisection needs the passes in one order"
        crash_handler = self._crash_handler or CrashHandler(self.reproducer, wanted=not self._probe)
        with _shortages_as_errors(), self._scheduler() as scheduler:
            scheduler.timeout = self.timeout
            run = Run(scheduler, self.progress, order, observers, crash_handler, earlier)
            run.trace._notes = self._notes
            try:
                yield run
            except Error as problem:
                problem.trace = run.trace if run.trace.spans else None
                with suppress(Error):  # The first failure is the one to tell of.
                    observers.write_remarks()
                raise
        if last:
            observers.finish()
        if self._store and any(span.details.get("cache") == "miss" for span in run.trace.spans):
            self._store.prune()

    def _scheduler(self) -> Scheduler:
        if not self.on_cluster:
            kind = self.scheduler or ("processes" if self.timeout or _in_notebook() else None)
            return LocalScheduler(kind, self.jobs, self.memory)
        # `distributed` is slow to load.
        from graphpm.schedulers.cluster.connection import ClusterScheduler

        place = _function(self.place, "place is") if self.place else None
        return ClusterScheduler(self.scheduler, place, self.memory)


@contextmanager
def _shortages_as_errors() -> Iterator[None]:
    """Of memory, files or processes, which may strike anywhere."""
    try:
        yield
    except (MemoryError, OSError) as problem:
        if getattr(problem, "errno", errno.ENOMEM) not in _SHORTAGES:
            raise
        raise as_error(problem) or problem from None


def _in_notebook() -> bool:
    """There, a crash on a thread would take the kernel and all of its variables with it."""
    shell = "IPython" in sys.modules and sys.modules["IPython"].get_ipython()
    return hasattr(shell, "kernel")


def _function(given: object, what: str) -> Callable[..., Any]:
    return given if callable(given) else load_function(str(given), what)


def check_timeout(seconds: float | None) -> None:
    if seconds is not None and not seconds > 0:
        raise Error(f"the timeout must be more than 0 seconds, not {seconds!r}")


def check_choice(name: str, value: object, choices: Collection[object]) -> None:
    if value not in choices:
        raise Error(f"{name} must be one of {', '.join(map(str, choices))}, not {value!r}")
