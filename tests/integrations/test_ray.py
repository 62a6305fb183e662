"""A build on a real cluster of two nodes is the build that this machine makes alone."""

import ipaddress
import logging
import os
import signal
import socket
import subprocess
import sys
import threading
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import numpy as np
import psutil
import pytest

from genx_metric import Index, LeakMatcher, analyze, decontaminate, demo
from genx_metric._utils.cores import core_count
from genx_metric.api.index import build_executor
from genx_metric.encoders import resolve_encoder
from genx_metric.encoders.default import DEFAULT_INFO
from genx_metric.errors import EncoderError, GenxError, InputError, MissingDependencyError
from genx_metric.index.encoding import encode_blocks
from genx_metric.runtime import cluster as ray_cluster
from genx_metric.runtime.executor import Executor
from tests.integrations.pipeline_rows import AGAINST, CHATS, KEPT
from tests.integrations.ray_cluster import TOKEN, Cluster, kill
from tests.scan import reading
from tests.support import demo_texts, hashed_vectors, needs_gpu

pytestmark = pytest.mark.slow

TEXTS = demo_texts(demo.CORPUS)
PREDICTIONS = demo_texts(demo.GENERATIONS)[:12]
PATIENCE = 150


@pytest.fixture(scope="module")
def cluster():
    """The second node declares a GPU, which Ray schedules without looking for it."""
    with Cluster() as cluster, pytest.MonkeyPatch.context() as patch:
        for name, value in {**TOKEN, "RAY_USAGE_STATS_ENABLED": "0"}.items():
            patch.setenv(name, value)
        cluster.add_node()
        cluster.second = cluster.add_node(gpus=1)
        yield cluster


@contextmanager
def callers_connection(address, **options):
    import ray

    terminate = signal.getsignal(signal.SIGTERM)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("ray._private.ray_constants.ENABLE_RAY_CLUSTER", False)  # stay on loopback
        ray.init(address, log_to_driver=False, **options)
    try:
        yield ray
    finally:
        ray.shutdown()
        signal.signal(signal.SIGTERM, terminate)


@pytest.fixture
def small_shards(monkeypatch):
    monkeypatch.setattr("genx_metric.index.shards.SHARD_SIZE", 6000)
    monkeypatch.setattr("genx_metric.index.encoding.BLOCK_SIZE", 90)
    monkeypatch.setattr("genx_metric.index.encoding._CORE_PIECE", 50)
    monkeypatch.setattr("genx_metric.runtime.executor._FIRST_HERE", 100)


def assert_same(index, local, tolerance=0):
    found, expected = index._corpus.arrays, local._corpus.arrays
    assert found.keys() == expected.keys()
    for name, array in expected.items():
        assert found[name].dtype == array.dtype
        if array.dtype.kind == "f":
            np.testing.assert_allclose(found[name], array, rtol=0, atol=tolerance, err_msg=name)
        else:
            np.testing.assert_array_equal(found[name], array, err_msg=name)
    reports = [analyze(PREDICTIONS, corpus=corpus) for corpus in (index, local)]
    assert reports[0].signature == reports[1].signature
    assert reports[0].scores == pytest.approx(reports[1].scores, rel=0, abs=tolerance)


def wait_for(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def stalling(marker, raylet, function):
    """The first worker to get here, on that raylet's node, names itself and waits to be killed."""

    def stall_or_call(argument):
        import psutil

        if raylet in (None, *(parent.pid for parent in psutil.Process().parents())):
            with suppress(FileExistsError):
                marker.symlink_to(str(os.getpid()))
                time.sleep(PATIENCE)
        while not marker.is_symlink():  # so that the next job goes to that node
            time.sleep(0.05)
        return function(argument)

    return stall_or_call


def stalling_encoder(marker, raylet=None):
    return stalling(marker, raylet, hashed_vectors)


@contextmanager
def killing(marker, others=list):
    """Kill the worker that names itself, and check that it died before the block ended."""
    victims = []

    def strike():
        wait_for(marker.is_symlink)
        victims.extend([*others(), psutil.Process(int(marker.readlink().name))])
        kill(victims)

    threading.Thread(target=strike, daemon=True).start()
    yield
    assert victims
    for victim in victims:
        with suppress(psutil.NoSuchProcess):
            assert victim.status() == psutil.STATUS_ZOMBIE


@pytest.mark.parametrize(
    "address", ["", "local", "127.0.0.1", "127.0.0.1:port", "127.0.0.1:99999", ":1", True, 6379]
)
def test_a_malformed_address_is_refused(address):
    with pytest.raises(InputError, match="is not the address of a Ray cluster"):
        Index.build(TEXTS, ray=address)


@pytest.mark.parametrize("answer", [None, b"", b"HTTP/1.1 400 Bad Request\r\n\r\n"])
def test_a_port_without_a_cluster_is_named(answer):
    def reply():
        stack.enter_context(server.accept()[0]).sendall(answer)

    with ExitStack() as stack:
        server = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        address = f"127.0.0.1:{server.getsockname()[1]}"
        if answer is None:
            server.close()
        else:
            threading.Thread(target=reply, daemon=True).start()
        with pytest.raises(InputError, match=f"No Ray cluster answers at {address}"):
            Index.build(TEXTS, ray=address)
        with pytest.raises(InputError, match="Ray Client address"):
            Index.build(TEXTS, ray=f"ray://{address}")


def test_another_server_is_named_on_a_node_of_a_cluster_too(cluster):
    with socket.create_server(("127.0.0.1", 0)) as server:
        address = f"127.0.0.1:{server.getsockname()[1]}"
        with pytest.raises(InputError, match=f"No Ray cluster answers at {address}"):
            Index.build(TEXTS, ray=address)


def test_a_loopback_address_stays_on_loopback(cluster, monkeypatch):
    def outward(*_):
        pytest.fail("Ray looked for this machine's outward address.")

    monkeypatch.setattr("ray._private.services.node_ip_address_from_perspective", outward)
    for host in ("127.0.0.1", "localhost"):
        with ray_cluster.connected(f"{host}:{cluster.address.rpartition(':')[2]}") as connected:
            assert connected.cpu_count() == 2
            found = psutil.Process().net_connections()
            hosts = [one.laddr.ip for one in found if one.status == psutil.CONN_LISTEN]
            assert {host.removeprefix("::ffff:") for host in hosts} == {"127.0.0.1"}


def test_the_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "ray", None)
    with pytest.raises(MissingDependencyError, match=r"pip install \"\.\[ray\]\""):
        Index.build(TEXTS, ray="auto")


def test_the_command_writes_the_local_index_and_only_its_own_lines(cluster, demo_index, tmp_path):
    command = [sys.executable, "-m", "genx_metric", "index", demo.CORPUS, "--output", tmp_path]
    done = subprocess.run(
        [*command, "--ray", cluster.address, "--device", "cpu"],
        capture_output=True,
        text=True,
        timeout=PATIENCE,
    )
    assert done.returncode == 0, done.stderr
    assert [line.split()[0] for line in done.stdout.splitlines()] == ["Indexed", "Next:"]
    bars = ("Splitting", "Encoding", "Sorting")
    assert not [
        line for line in done.stderr.splitlines() if line.strip() and not line.startswith(bars)
    ]
    assert_same(Index.load(tmp_path), demo_index, tolerance=1e-6)


INTERRUPTED = """
import os, pathlib, signal, sys, time
from genx_metric import Index

def encode(sentences, marker=pathlib.Path(sys.argv[1])):
    marker.touch()
    time.sleep(600)

signal.signal(signal.SIGINT, signal.default_int_handler)
del os.environ["RAY_USAGE_STATS_ENABLED"]
try:
    Index.build(["The tide turned."], encoder=encode, ray="auto", device="cpu", progress=False)
except KeyboardInterrupt:
    import ray
    print(ray.is_initialized(), signal.getsignal(signal.SIGTERM) is signal.SIG_DFL)
    print("RAY_USAGE_STATS_ENABLED" in os.environ)
"""


def test_ctrl_c_is_silent_and_leaves_the_process_as_it_was(cluster, tmp_path):
    marker = tmp_path / "encoding"
    with subprocess.Popen(
        [sys.executable, "-c", INTERRUPTED, marker],
        env={**os.environ, "RAY_ADDRESS": cluster.address},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    ) as process:
        try:
            wait_for(lambda: marker.exists() or process.poll() is not None)
            process.send_signal(signal.SIGINT)
            assert process.communicate(timeout=PATIENCE) == ("False True\nFalse\n", "")
        finally:
            process.kill()


def test_workers_without_genx_say_so(cluster):
    def hide():
        import sys

        sys.modules["genx_metric"] = None

    with (
        callers_connection(cluster.address, runtime_env={"worker_process_setup_hook": hide}),
        pytest.raises(MissingDependencyError, match=r"has no usable GenX .* on every node"),
    ):
        Index.build(TEXTS, encoder="tfidf", ray=cluster.address)


@pytest.fixture(scope="class")
def ray(cluster):
    """One connection for many tests, whose workers then start only once."""
    with callers_connection(cluster.address) as ray:
        yield ray


@pytest.mark.usefixtures("ray", "small_shards")
class TestOnTheCallersConnection:
    def build(self, encoder, texts=TEXTS, **options):
        return Index.build(texts, encoder=encoder, ray="auto", device="cpu", **options)

    def encode(self, function, blocks, device="cpu"):
        with build_executor("auto", device) as executor:
            return list(
                encode_blocks(executor, iter(blocks), resolve_encoder(function), lambda _: None)
            )

    def test_a_build_and_an_addition_equal_local_ones(self, ray, cluster, tmp_path):
        level = logging.getLogger("ray").level
        index = self.build(hashed_vectors, TEXTS[:40], output=tmp_path)
        assert_same(index, Index.build(TEXTS[:40], encoder=hashed_vectors))
        index = Index.load(tmp_path, encoder=hashed_vectors, device="cpu")
        index.add(TEXTS[40:], ray=cluster.address)
        assert_same(index, Index.build(TEXTS, encoder=hashed_vectors))
        assert ray.is_initialized()
        assert logging.getLogger("ray").level == level

    @pytest.mark.parametrize("encoder", ["tfidf", hashed_vectors])
    def test_tfidf_and_a_sketch_equal_local_ones(self, encoder):
        options = {"sketch": encoder != "tfidf"}
        assert_same(self.build(encoder, **options), Index.build(TEXTS, encoder=encoder, **options))

    def test_ray_data_filters_batches_of_every_format(self):
        from ray import data

        matcher = LeakMatcher(AGAINST)
        filters = {
            "pyarrow": lambda table: table.filter(matcher.keep(table)),
            "pandas": lambda frame: frame[matcher.keep(frame)],
            "numpy": lambda batch: {k: v[matcher.keep(batch)] for k, v in batch.items()},
        }
        for form, keep in filters.items():
            chats = data.from_items(CHATS, override_num_blocks=2)
            kept = chats.map_batches(keep, batch_format=form).take_all()
            assert sorted(row["id"] for row in kept) == sorted(KEPT["all"])

    def test_the_cluster_listens_only_on_loopback(self, ray, cluster):
        self.build("tfidf", TEXTS[:1])
        hosts = []
        for process in [psutil.Process(), *cluster.processes()]:
            with suppress(psutil.NoSuchProcess):
                found = process.net_connections()
                hosts += [one.laddr.ip for one in found if one.status == psutil.CONN_LISTEN]
        assert sum(node["Alive"] for node in ray.nodes()) == 2
        assert len(hosts) > 5
        assert all(ipaddress.ip_address(h.removeprefix("::ffff:")).is_loopback for h in hosts)

    def test_jobs_are_read_here_and_few_at_a_time(self):
        read = []

        def blocks():
            for number in range(12):
                read.append(threading.current_thread())
                yield [f"sentence {number}"]

        with build_executor("auto", "cpu") as executor:
            results = encode_blocks(
                executor, blocks(), resolve_encoder(hashed_vectors), lambda _: None
            )
            ahead = [len(read) - given for given, _ in enumerate(results)]
        assert len(ahead) == 12 and max(ahead) <= 6
        assert set(read) == {threading.current_thread()}

    @pytest.mark.parametrize("device", ["cpu", None])
    def test_a_worker_loads_the_encoder_once_and_has_a_core_or_a_gpu(self, device, tmp_path):
        class Recorder:
            calls = 0

            def __call__(self, sentences):
                self.calls += 1
                gpus = os.environ.get("CUDA_VISIBLE_DEVICES") or "none"
                Path(tmp_path, f"{os.getpid()} {self.calls} {core_count()} {gpus}").touch()
                return hashed_vectors(sentences)

        self.encode(Recorder(), [[text] for text in TEXTS[:10]], device)
        calls = [path.name.split() for path in tmp_path.iterdir()]
        assert len(calls) == 10  # An encoder that was loaded again would repeat a name.
        assert {tuple(call[2:]) for call in calls} == {("1", "none" if device else "0")}

    @needs_gpu
    @pytest.mark.parametrize("as_object", [False, True])
    def test_a_model_runs_on_a_workers_real_gpu(self, as_object):
        from sentence_transformers import SentenceTransformer

        model = SentenceTransformer(DEFAULT_INFO.name, revision=DEFAULT_INFO.revision)
        index = Index.build(TEXTS, encoder=model if as_object else None, ray="auto", device="cuda")
        local = Index.build(TEXTS, device="cpu")._corpus.arrays["vectors"]
        np.testing.assert_allclose(index._corpus.arrays["vectors"], local, rtol=0, atol=2e-6)

    def test_a_clusters_gpu_is_not_looked_for_on_this_machine(self, monkeypatch):
        def here(executor, *rest):
            return encode_blocks(Executor.threads(1), *rest)

        monkeypatch.setattr("genx_metric.index.encoding.encode_blocks", here)
        index = Index.build(TEXTS[:2], ray="auto", device="cuda:99")
        assert analyze(["Goats stopped the trams."], index).scores["distinctiveness"] > 0

    def test_errors_on_a_worker_come_out_as_themselves(self):
        with pytest.raises(EncoderError, match=r"^The vector in row 0 .* holds NaN"):
            self.encode(lambda sentences: [[np.nan]], [["Tide."]] * 20)
        with pytest.raises(ZeroDivisionError):
            self.encode(lambda sentences: 1 / 0, [["Tide."]])

    def test_an_encoder_that_cannot_travel_is_explained(self, tmp_path, monkeypatch):
        lock = threading.Lock()
        with pytest.raises(InputError, match="cannot be sent to Ray's workers"):
            self.encode(lambda sentences: lock, [["Tide."]])
        (tmp_path / "only_here.py").write_text("def encode(sentences): ...")
        monkeypatch.syspath_prepend(tmp_path)
        with pytest.raises(MissingDependencyError, match=r"only_here.* on every node"):
            self.encode(__import__("only_here").encode, [["Tide."]])

    def test_another_version_of_genx_is_refused(self, monkeypatch):
        monkeypatch.setattr(ray_cluster, "__version__", "0.0.0")
        with pytest.raises(MissingDependencyError, match=r"It needs GenX 0\.0\.0 .* every node"):
            self.build("tfidf")

    def test_another_cluster_than_the_connected_one_is_refused(self):
        with socket.create_server(("127.0.0.1", 0)) as server:
            address = f"127.0.0.1:{server.getsockname()[1]}"
            with pytest.raises(InputError, match=f"not to {address}"):
                Index.build(TEXTS, ray=address)

    def test_a_models_folder_need_not_be_on_the_workers(self, tmp_path):
        from sentence_transformers import SentenceTransformer

        model = SentenceTransformer(DEFAULT_INFO.name, revision=DEFAULT_INFO.revision, device="cpu")
        model.save(str(tmp_path / "model"), create_model_card=False)
        encoder = resolve_encoder(tmp_path / "model")
        (tmp_path / "model").rename(tmp_path / "gone")
        with build_executor("auto", "cpu") as executor:
            (found,) = encode_blocks(executor, iter([TEXTS[:3]]), encoder, lambda _: None)
        np.testing.assert_allclose(found, encoder.encode(TEXTS[:3]), atol=1e-6)

    @pytest.mark.parametrize("device", ["cpu", None])
    def test_a_killed_worker_changes_nothing(self, device, tmp_path):
        encoder = stalling_encoder(tmp_path / "worker")
        with killing(tmp_path / "worker"):
            index = Index.build(TEXTS, encoder=encoder, ray="auto", device=device)
        assert_same(index, Index.build(TEXTS, encoder=encoder))

    @pytest.mark.parametrize("device", ["cpu", None])
    def test_an_encoder_that_always_crashes_is_given_up(self, device, monkeypatch):
        monkeypatch.setattr(ray_cluster, "_ATTEMPTS", 2)
        with pytest.raises(GenxError, match="workers keep dying"):
            self.encode(lambda sentences: os._exit(1), [["Tide."]], device)

    def test_the_jobs_of_a_lost_gpu_go_to_another(self, ray, cluster, tmp_path):
        raylet = cluster.add_node(gpus=1)
        wait_for(lambda: ray.cluster_resources().get("GPU") == 2)
        encoder = stalling_encoder(tmp_path / "worker", raylet.pid)
        with killing(tmp_path / "worker", lambda: [raylet, *raylet.children(recursive=True)]):
            found = self.encode(encoder, [[text] for text in TEXTS[:10]], None)
        np.testing.assert_array_equal(np.vstack(found), resolve_encoder(encoder).encode(TEXTS[:10]))

    def test_a_scan_on_nodes_of_which_one_is_killed_equals_a_local_one(
        self, ray, cluster, tmp_path, monkeypatch
    ):
        reading.use_small_pieces(monkeypatch, piece=4096)
        (shards := tmp_path / "shards").mkdir()
        for name in ("a.jsonl", "b.jsonl.gz", "c.parquet"):
            reading.save([{"text": text} for text in TEXTS], shards / name)
        expected, raylet = reading.read(shards), cluster.second
        job = stalling(tmp_path / "worker", raylet.pid, reading.texts_and_documents)
        try:
            with killing(tmp_path / "worker", lambda: [raylet, *raylet.children(recursive=True)]):
                assert reading.scanned(shards, job=job, ray="auto") == expected
            wait_for(lambda: "GPU" not in ray.cluster_resources())
            with ray_cluster.connected("auto") as connected:
                assert connected.sees([shards / "a.jsonl"])
            monkeypatch.setattr(ray_cluster.Cluster, "sees", lambda *_: False)
            assert reading.scanned(shards, ray="auto") == expected
        finally:
            cluster.second = cluster.add_node(gpus=1)

    def test_decontamination_and_scoring_by_scan_equal_local_ones(self):
        quiz, options = {"quiz": TEXTS[:2]}, {"encoder": "tfidf", "search": "scan"}
        there, here = (decontaminate(TEXTS, quiz, encoder="tfidf", ray=r) for r in ("auto", None))
        assert list(there.leaks) == list(here.leaks) and here.dropped_count >= 2
        scanned = analyze(TEXTS[:2], TEXTS, ray="auto", **options)
        assert scanned.documents == analyze(TEXTS[:2], TEXTS, **options).documents

    def test_a_killed_node_changes_nothing(self, ray, cluster, tmp_path):
        raylet = cluster.second
        encoder = stalling_encoder(tmp_path / "worker", raylet.pid)
        try:
            with killing(tmp_path / "worker", lambda: [raylet, *raylet.children(recursive=True)]):
                index = self.build(encoder)
            assert_same(index, Index.build(TEXTS, encoder=encoder))
            wait_for(lambda: "GPU" not in ray.cluster_resources())
            with pytest.raises(InputError, match="has no GPUs"):
                Index.build(TEXTS, ray="auto", device="cuda")
        finally:
            cluster.second = cluster.add_node(gpus=1)
