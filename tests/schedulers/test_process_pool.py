import os
import signal
from functools import partial

from graphpm.schedulers.process import WorkerProcess
from graphpm.schedulers.process_pool import ProcessPool


def test_a_child_that_died_while_idle_costs_no_attempt():
    """The kernel may kill several at once, and a module has only three attempts."""
    pool, new = ProcessPool(), partial(WorkerProcess, "worker")
    with pool.borrow("group", new) as child:
        first = child.call(os.getpid, ())
    os.kill(first, signal.SIGKILL)
    os.waitid(os.P_PID, first, os.WEXITED | os.WNOWAIT)
    with pool.borrow("group", new) as child:
        assert child.call(os.getpid, ()) != first
    pool.close()
