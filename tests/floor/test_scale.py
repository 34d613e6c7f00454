"""Large jobs: memory, limits, interruption, clusters and devices."""

import os
import signal
import subprocess
import sys
import tracemalloc

import numpy as np
import pytest
from scipy.stats import norm

import advrisk as ar
from advrisk.runtime import progress
from advrisk.search import plan
from advrisk.search.blocks import search_block
from tests.floor.oracles import blobs


def peak_bytes(function):
    tracemalloc.start()
    try:
        return function(), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_dense_gaussians_match_the_closed_form_without_storing_conflicts():
    random = np.random.default_rng(0)
    y, X = random.integers(2, size=200_000), random.normal(size=(200_000, 2))
    X[:, 0] += 2 * y - 1
    ar.optimal_risk(X[:20_000], y[:20_000], 0.3, 2)
    best, peak = peak_bytes(lambda: ar.optimal_risk(X, y, 0.3, 2))
    assert best.risk == pytest.approx(norm.sf(0.7), abs=0.003)
    assert peak < 100 << 20
    assert best.certificate.verify(X, y)


@pytest.mark.parametrize("columns", [2, 16])
def test_clustered_rows_with_a_large_eps_stay_within_the_memory_limit(columns):
    random = np.random.default_rng(0)
    cluster, y = random.integers(12, size=180_000), random.integers(2, size=180_000)
    X = 100 * random.normal(size=(12, columns))[cluster] + random.random((180_000, columns))
    best, peak = peak_bytes(lambda: ar.optimal_risk(X, y, 3, 2, memory_limit="256MiB"))
    assert best.errors == sum(np.bincount(y[cluster == k]).min() for k in range(12))
    assert peak < 256 << 20


def test_jobs_past_the_limits_are_refused_with_an_estimate(monkeypatch):
    X, y = blobs(0, 20_000, 30)
    with pytest.raises(ar.LimitError, match=r"e\+0\d pairs .* memory_limit of about \d+ MiB"):
        ar.optimal_risk(X, y, 4, 2, memory_limit="4MiB")
    monkeypatch.setattr("advrisk.optimal.graphs.MAX_WORK", 1e6)
    with pytest.raises(ar.LimitError, match=r"hours .* client="):
        ar.optimal_risk(X, y, 2, 2)


def test_long_work_shows_progress_on_standard_error(monkeypatch, capsys):
    monkeypatch.setattr(progress, "QUIET_SECONDS", 0)
    ar.optimal_risk(*blobs(0, 500, 8), 1, 2)
    shown = capsys.readouterr()
    assert "Finding conflicts" in shown.err
    assert not shown.out


@pytest.mark.skipif(os.name != "posix", reason="sends a POSIX signal")
def test_ctrl_c_stops_a_long_search():
    program = """
import signal, numpy as np, advrisk as ar
signal.signal(signal.SIGINT, signal.default_int_handler)
X = np.random.default_rng(0).random((600_000, 40), np.float32)
ar.optimal_risk(X, np.arange(len(X)) % 2, 0.5, 2)
"""
    with subprocess.Popen([sys.executable, "-c", program], stderr=subprocess.PIPE) as process:
        shown = b""
        while b"Finding conflicts" not in shown and process.poll() is None:
            shown += process.stderr.read1()
        process.send_signal(signal.SIGINT)
        try:
            assert b"KeyboardInterrupt" in process.communicate(timeout=30)[1]
        finally:
            process.kill()


@pytest.fixture(scope="module")
def client():
    distributed = pytest.importorskip("distributed")
    options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50}
    with (
        distributed.LocalCluster(
            n_workers=2, threads_per_worker=1, processes=True, **options
        ) as cluster,
        distributed.Client(cluster) as client,
    ):
        yield client


@pytest.mark.parametrize(("p", "eps"), [(2, 1.0), ("inf", 0.5), (1, 2.5)])
def test_a_cluster_gives_the_same_answer(client, p, eps):
    X, y = blobs(0, 10_000, 12)
    here, there = (ar.optimal_risk(X, y, eps, p, client=where) for where in (None, client))
    assert there.n_conflicts == here.n_conflicts > 0
    assert (there.cover == here.cover).all()


def test_a_worker_may_die(client, monkeypatch, tmp_path):
    def fatal_once(block):
        try:
            (tmp_path / "died").touch(exist_ok=False)
        except FileExistsError:
            return search_block(block)
        os._exit(1)

    X, y = blobs(0, 20_000, 12)
    here = ar.optimal_risk(X, y, 1.0, 2)
    monkeypatch.setattr(plan, "search_block", fatal_once)
    there = ar.optimal_risk(X, y, 1.0, 2, client=client)
    assert (tmp_path / "died").exists()
    assert (there.errors, there.n_conflicts) == (here.errors, here.n_conflicts)


def test_a_device_ignores_reduced_precision():
    torch = pytest.importorskip("torch")
    X, y = blobs(0, 600, 50)
    X = X.astype(np.float32) + 100
    torch.set_float32_matmul_precision("medium")
    try:
        with torch.autocast("cpu"):
            on_device = ar.optimal_risk(X, y, 4, 2, device="cpu")
    finally:
        torch.set_float32_matmul_precision("highest")
    assert on_device.n_conflicts == ar.optimal_risk(X, y, 4, 2).n_conflicts > 0
    with pytest.raises(ar.InputError, match="cannot use the device"):
        ar.optimal_risk(X, y, 4, 2, device="cuda:99")
