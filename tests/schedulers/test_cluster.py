"""Against Dask's own scheduler and worker processes, on loopback."""

import os
import pickle
import socket
import subprocess
import sys
import time

import dask.config
import psutil
import pytest
from dask.utils import key_split
from distributed import Client
from distributed.security import Security
from local_cluster import Cluster, with_workers
from support import GRAPHPM, ROOT, eventually, graphpm, most_at_once, refusal, run, unoptimized

import graphpm as gp

pytestmark = pytest.mark.sampled(2)

HAS_MODULE = """any(run.begun for run in __import__("importlib").import_module(
    "graphpm.schedulers.cluster.remote")._runs.values())"""


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with with_workers(tmp_path_factory.mktemp("cluster"), "ant", "bee") as running:
        yield running


def test_the_output_is_that_of_threads_and_no_ir_goes_through_the_client(cluster, cxx_module):
    graphs, fetched = [], []
    get, gather = cluster.client.get, cluster.client.gather

    def noting_graphs(graph, *arguments, **settings):
        graphs.append(graph)
        return get(graph, *arguments, **settings)

    def noting_fetches(futures):
        fetched.extend(key_split(future.key) for future in futures)
        return gather(futures)

    pipeline, options = gp.Pipeline("default<O2>"), {"emit": "obj", "grain": 600}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(cluster.client, "get", noting_graphs)
        patch.setattr(cluster.client, "gather", noting_fetches)
        result = pipeline.run(cxx_module, scheduler=cluster.client, **options)
    assert result.data == pipeline.run(cxx_module, **options).data
    assert {span.worker for span in result.trace.spans} == {"ant", "bee", "main"}
    assert not any(b"BC\xc0\xde" in pickle.dumps(graph) for graph in graphs)
    assert set(fetched) == {"graphpm-partition", "graphpm-release", "graphpm-compile"}
    # A whole split is one graph, whose tasks the dashboard shows by their kinds.
    kinds = [{key_split(key).removeprefix("graphpm-") for key in graph} for graph in graphs]
    assert {"partition", "extract", "optimize-sccs", "splice", "rejoin"} in kinds


def test_a_link_with_a_plugin_that_the_workers_have_no_file_of(cluster, tmp_path):
    (tmp_path / "beside.py").write_text("WORD = 'seen'")
    (tmp_path / "p.py").write_text(
        "import os, beside, graphpm as gp\n"
        "@gp.function_pass(at='full-link-time-optimization-last')\n"
        "def see(fn):\n  print(beside.WORD, fn.name)\n"
        "os.remove('p.py'), os.remove('beside.py')"
    )
    modules = unoptimized("local_clash", tmp_path)
    done = graphpm("link", *modules, "--pre-link-passes=lto-pre-link<O2>", "-load-pass-plugin=p.py",
                   "--grain=1", "--scheduler", cluster.address, cwd=tmp_path)  # fmt: skip
    assert "seen main\n" in done.out
    gp.link(modules, tmp_path / "local")
    assert run(tmp_path / "a.out").out == run(tmp_path / "local").out


def test_workers_read_the_callers_files_and_not_their_own(cluster, cc, tmp_path):
    (cluster.folder / "word").write_text("the worker's")
    (tmp_path / "package").mkdir()
    files = {
        "word": "the caller's",
        "samples": "main:1000:100\n 0: 1000\n",
        "package/__init__.py": "def read(path): return path.read_text()",
        "p.py": "import pathlib, package, graphpm as gp\n@gp.function_pass\n"
        "def say(fn, *, file: pathlib.Path): print(package.read(file))",
    }
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    text = r"""__asm__(".data\n.globl word\nword: .incbin \"word\"\n.byte 0\n.text");
        extern char word[]; int main() { puts(word); }"""
    main = cc("main.c", text, "-flto", "-g", "-fprofile-sample-use=samples")
    done = graphpm("link", main, "-load-pass-plugin=p.py", "--scheduler", cluster.address,
                   "-passes-ep-full-link-time-optimization-last=function(say<file=word>)",
                   "--", "-Wl,--lto-sample-profile=samples")  # fmt: skip
    assert done.out == run("./a.out").out == "the caller's\n"


def test_a_killed_client_leaves_nothing_on_the_workers(cluster, loops, tmp_path):
    (tmp_path / "p.py").write_text(
        f"import os, time, graphpm as gp\n@gp.module_pass\ndef wait(module):\n"
        f"  os.symlink(f'/proc/{{os.getpid()}}', {str(tmp_path / 'child')!r})\n  time.sleep(600)"
    )
    words = ("opt", loops, "-load-pass-plugin=p.py", "-passes=wait", "--scheduler", cluster.address)
    with subprocess.Popen([*GRAPHPM, *words], cwd=tmp_path) as client:
        eventually((tmp_path / "child").exists)
        client.kill()
    eventually(lambda: not (tmp_path / "child").exists())


def test_spare_children_that_have_died_cost_no_attempt(loops, tmp_path, monkeypatch):
    with with_workers(tmp_path, "ant") as cluster:
        pipeline = gp.Pipeline("instcombine")
        first = pipeline.run(loops, scheduler=cluster.client)
        for child in psutil.Process(cluster.processes["ant"].pid).children():
            child.kill()
            eventually(lambda child=child: child.status() == psutil.STATUS_ZOMBIE)
        monkeypatch.setattr("graphpm.schedulers.workspace._ATTEMPTS", 1)
        assert pipeline.run(loops, scheduler=cluster.client).data == first.data


def test_a_link_by_regions(cluster, tmp_path):
    modules, options = (
        unoptimized("comdats", tmp_path, "-flto=thin"),
        {"merge": "regions", "grain": 9},
    )
    result = gp.link(modules, scheduler=cluster.client, **options)
    assert result.data == gp.link(modules, **options).data
    assert {s.worker for s in result.trace.spans if s.category == "codegen"} == {"ant", "bee"}


def test_a_large_graph_is_sent_with_no_advice_from_dask(cluster, loops, recwarn):
    with dask.config.set({(key := "distributed.admin.large-graph-warning-threshold"): "2kB"}):
        gp.Pipeline("default<O1>").run(loops, scheduler=cluster.client)
        assert dask.config.get(key) == "2kB"
    assert not [one for one in recwarn if "large graph" in str(one.message)]


def test_a_script_places_shards(cluster, loops):
    def place(shard, workers):
        return workers[0] if "main" in shard.functions else workers[1]

    result = gp.Pipeline("sroa").run(loops, scheduler=cluster.client, grain=1, place=place)
    takers = [span.worker for span in result.trace.spans if span.category == "function"]
    assert sorted(takers) == ["ant", *["bee"] * 6]
    with pytest.raises(gp.Error, match="place chose 'cat', and the workers are ant, bee"):
        gp.Pipeline("sroa").run(loops, scheduler=cluster.client, grain=1, place=lambda *_: "cat")


def test_errors_come_back_and_a_crashing_candidate_spares_its_worker(cluster, loops):
    with pytest.raises(gp.Error, match=r"bad\.ll: not valid LLVM IR"):
        gp.Pipeline("sroa").run(gp.Module("define", "bad.ll"), scheduler=cluster.client)
    crashed, fine = gp.run_candidates(
        loops, ["trigger-crash-module", "sroa"], scheduler=cluster.client
    )
    assert "crashed" in str(crashed)
    assert fine.data == gp.Pipeline("sroa").run(loops).data
    assert len(cluster.client.nthreads()) == 2


@pytest.mark.parametrize("grain", [None, 1])
@pytest.mark.parametrize(("how", "ending"), [("crash", "crashed"), ("hang", "it was stopped")])
def test_a_fault_is_not_retried_and_spares_the_workers(
    cluster, loops, tmp_path, grain, how, ending
):
    @gp.function_pass
    def faulty(function):
        if function.name == "gcd":
            with (tmp_path / "tally").open("a") as tally:
                tally.write("x")
            os.abort() if how == "crash" else time.sleep(600)

    workers = cluster.client.run(os.getpid)
    with pytest.raises(gp.Crash, match=f"pass 'faulty' on function 'gcd': {ending}") as raised:
        gp.Pipeline(faulty).run(loops, scheduler=cluster.client, grain=grain, timeout=1)
    assert (tmp_path / "tally").read_text() == "x"
    assert cluster.client.run(os.getpid) == workers
    assert ending in refusal("replay", "--trust", raised.value.reproducer)


def test_a_client_can_go_on_after_a_failure_among_tasks_that_wait(cluster, cxx_module, loops):
    def give_up(activity, finished, planned):
        if planned - finished > 8 and finished > 4:
            raise ZeroDivisionError

    with pytest.raises(ZeroDivisionError):
        gp.Pipeline("sroa").run(cxx_module, scheduler=cluster.client, grain=100, progress=give_up)
    assert gp.Pipeline("sroa").run(loops, scheduler=cluster.client).data
    assert "AssertionError" not in (cluster.folder / "scheduler.log").read_text()


def test_observers_see_what_they_see_on_threads(cluster, loops, capsys):
    class Names(gp.Instrumentation):
        def before_pass(self, event):
            gp.emit((event.name, event.functions))

        def finish(self, records):
            print(records)

    def observed(**options):
        options |= {"emit": "obj", "grain": 50, "instrumentation": Names()}
        debug = ["-print-after=gvn", "-opt-bisect-limit=300"]
        return gp.Pipeline("default<O2>").run(
            loops, debug=debug, **options
        ).data, capsys.readouterr()

    here = observed()
    assert "('gvn', (" in here[1].out
    assert observed(scheduler=cluster.client) == here


@pytest.mark.parametrize("victim", ["the module's", "the other"])
def test_a_worker_killed_mid_run_costs_time_only(cxx_module, tmp_path, victim):
    pipeline, options = gp.Pipeline("default<O1>"), {"emit": "obj", "grain": 600}
    with with_workers(tmp_path, "ant", "bee") as cluster:
        killed = []

        def kill(activity, finished, planned):
            if planned - finished > 8 and finished > 12 and not killed:
                has = cluster.client.run(eval, HAS_MODULE, {})
                address = next(a for a in has if has[a] == (victim == "the module's"))
                name = cluster.client.scheduler_info()["workers"][address]["name"]
                killed.append(cluster.processes[name])
                killed[0].kill()

        result = pipeline.run(cxx_module, scheduler=cluster.address, progress=kill, **options)
        assert killed[0].poll() == -9
    assert result.data == pipeline.run(cxx_module, **options).data


@pytest.mark.long
def test_a_worker_that_joins_mid_run_takes_shards(cxx_module, tmp_path):
    pipeline, options = gp.Pipeline("default<O1>"), {"emit": "obj", "grain": 300}
    with with_workers(tmp_path, "ant") as cluster:

        def join(activity, finished, planned):
            if finished == 1 and "bee" not in cluster.processes:
                cluster.add("bee")
                cluster.client.wait_for_workers(2, timeout=120)

        result = pipeline.run(cxx_module, scheduler=cluster.address, progress=join, **options)
    assert "bee" in {span.worker for span in result.trace.spans}
    assert result.data == pipeline.run(cxx_module, **options).data


def test_memory_limits_each_worker(cxx_module, tmp_path):
    pipeline, options = gp.Pipeline("sroa"), {"emit": "obj", "grain": 600}
    with Cluster(tmp_path) as cluster:
        cluster.add("ant", "--nthreads=4")
        with Client(cluster.address, set_as_default=False) as client:
            client.wait_for_workers(1, timeout=120)
            with pytest.raises(gp.Error, match=r"needs at least \d+M .* a worker has is 1M"):
                pipeline.run(cxx_module, scheduler=client, memory=1 << 20, **options)
            result = pipeline.run(cxx_module, scheduler=client, memory=12 << 20, **options)
    assert most_at_once(result.trace, "codegen") == 1
    assert result.data == pipeline.run(cxx_module, **options).data


def test_a_task_that_no_worker_can_take_is_an_error(tmp_path, monkeypatch):
    tiny = gp.Module("declare void @f()")
    monkeypatch.setattr("graphpm.schedulers.cluster.connection._STUCK_SECONDS", 0)
    with with_workers(tmp_path, "ant") as cluster:
        cluster.client.run(
            lambda dask_worker: setattr(dask_worker.memory_manager, "memory_pause_fraction", 1e-9)
        )
        running = cluster.client.run_on_scheduler
        eventually(lambda: not running(lambda dask_scheduler: len(dask_scheduler.running)))
        with pytest.raises(gp.Error, match="no worker could take"):
            gp.Pipeline("sroa").run(tiny, scheduler=cluster.client)


@pytest.mark.long
@pytest.mark.parametrize("first", [0, 6])
def test_a_slice_of_the_campaign_of_kills(tmp_path, first):
    campaign = ROOT / "tools/cluster_campaign.py"
    done = run(sys.executable, campaign, f"--first={first}", "--count=6", f"--folder={tmp_path}")
    assert "kill: passed" in done.out


def test_a_worker_with_another_llvm_is_refused_by_name(loops, tmp_path):
    with with_workers(tmp_path, "odd-one") as cluster:
        cluster.client.run(
            exec, "from graphpm.llvm import _native; _native.LLVM_VERSION = '21.1.0'"
        )
        message = refusal("opt", loops, "--scheduler", cluster.address)
    assert "worker odd-one has graphpm" in message
    assert "LLVM 21.1.0" in message


@pytest.mark.long
def test_an_unreachable_address(loops):
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{reserved.getsockname()[1]}"
        assert f"cannot reach a Dask scheduler at {address}" in refusal(
            "opt", loops, "--scheduler", address
        )


@pytest.mark.long
def test_tls(loops, tmp_path):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    run("openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=graphpm-test",
        "-keyout", key, "-out", certificate)  # fmt: skip
    flags = (
        "--protocol=tls",
        f"--tls-ca-file={certificate}",
        f"--tls-cert={certificate}",
        f"--tls-key={key}",
    )
    settings = {"CA_FILE": certificate, "CLIENT__CERT": certificate, "CLIENT__KEY": key}
    environment = {
        f"DASK_DISTRIBUTED__COMM__TLS__{name}": str(path) for name, path in settings.items()
    }
    with Cluster(tmp_path, *flags) as cluster:
        cluster.add("ant")
        security = Security(
            tls_ca_file=str(certificate), tls_client_cert=str(certificate), tls_client_key=str(key)
        )
        with Client(cluster.address, security=security, set_as_default=False) as client:
            client.wait_for_workers(1, timeout=120)
        assert cluster.address.startswith("tls://")
        common = ("opt", "-O1", loops, "--grain=100")
        remote = graphpm(*common, "--scheduler", cluster.address, env={**os.environ, **environment})
        assert remote.stdout == graphpm(*common).stdout
        assert "cannot reach" in refusal(*common, "--scheduler", cluster.address)


def test_a_program_analysis_and_its_pass_run_by_regions(cluster, cc):
    @gp.program_analysis
    def sizes(fn):
        return len(fn.instructions)

    sizes.reducer(lambda values: {symbol: sum(values.values()) for symbol in values})

    @gp.function_pass(requires=[sizes])
    def mark(fn, totals):
        fn.attributes.add("cold")
        gp.emit((fn.name, totals[fn.symbol]))

    files = [cc("a.c", "int f(int n) { return n * 3; }", "-flto")]
    files += [cc("b.c", "int f(int); int main(int n) { return f(n); }", "-flto")]
    for point in ("full_link_time_optimization_early", "vectorizer_start"):
        link = {"passes": gp.Pipeline("lto<O2>").extended(**{point: mark}), "merge": "regions"}
        here, there = (
            gp.link(files, grain=1, scheduler=s, **link) for s in ("sync", cluster.client)
        )
        assert here.records["mark"] and (there.records, there.data) == (here.records, here.data)
