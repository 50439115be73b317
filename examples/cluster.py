"""Links a program on a Dask cluster of two workers, which this script starts on loopback.

python examples/cluster.py program a.o b.o ...
"""

import sys

from distributed import Client, LocalCluster

import graphpm as gp

if __name__ == "__main__":  # LocalCluster's workers import this file.
    with (
        LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
        ) as cluster,
        Client(cluster) as client,
    ):
        # The grain is only so that a small program is split too.
        trace = gp.link(sys.argv[2:], sys.argv[1], scheduler=client, grain=20).trace
    print("workers:", *sorted({span.worker for span in trace.spans} - {"main"}))
    print(f"predicted speed-up on 16 workers: {trace.scaling().speed_ups[16]:.1f}x")
