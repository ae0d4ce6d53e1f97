"""One model, array for array, wherever it is trained and whatever dies on the way.

The scheduler and the workers are real processes, on loopback.
"""

import errno
import os
import pickle
import signal
import subprocess
import sys
import time
from pathlib import Path

import dask
import numpy as np
import pytest
from distributed import Client, LocalCluster
from samples import flattened, mixed_frame, run_command
from sklearn.base import clone

from rarewood import PTHSClassifier, RarewoodError, ROSEFWClassifier, load
from rarewood.jobs import cluster as cluster_module
from rarewood.jobs.runner import Runner
from rarewood.jobs.sending import Packer
from rarewood.store import ingest
from rarewood.tables.opening import open_table
from rarewood.workflows.inputs import Data
from rarewood.workflows.job import Job
from rarewood.workflows.predict import predict
from rarewood.workflows.train import train

pytestmark = pytest.mark.xdist_group("cluster")

SETTINGS = {"n_estimators": 24, "n_partitions": 4, "sampling": "over", "n_features": 4}
OPTIONS = ["--method", "rosefw", *(f"--set={name}={value}" for name, value in SETTINGS.items())]


def local_cluster(n_workers):
    return LocalCluster(
        n_workers=n_workers,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
        worker_dashboard_address="127.0.0.1:0",
        silence_logs=50,
    )


def estimator(**placement):
    return ROSEFWClassifier(**SETTINGS, random_state=0, **placement)


@pytest.fixture(scope="module")
def shards(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shards")
    frame = mixed_frame(n_rows=72_000).drop(columns="protein").sort_values("class")
    frame.to_parquet(folder / "whole.parquet", index=False)
    for k in range(6):
        frame[12_000 * k : 12_000 * (k + 1)].to_csv(folder / f"part-{k}.csv", index=False)
    return str(folder / "part-*.csv")


@pytest.fixture(scope="module")
def expected(shards):
    return flattened(estimator(n_jobs=1).fit(shards).model_)


@pytest.fixture(scope="module")
def client(expected):
    # By default, a worker that is down 15 s after an earlier death is closed for good.
    patient = dask.config.set({"distributed.deploy.lost-worker-timeout": "1h"})
    with patient, local_cluster(2) as cluster, Client(cluster, set_as_default=False) as connected:
        yield connected


def test_threads_spilling_and_shards_change_nothing(shards, expected, monkeypatch):
    assert flattened(estimator(n_jobs=2).fit(shards).model_) == expected
    assert flattened(estimator().fit(Path(shards).with_name("whole.parquet")).model_) == expected
    written = []
    write = ingest.write_block
    monkeypatch.setattr(ingest, "write_block", lambda *a: written.append(a) or write(*a))
    monkeypatch.setattr(ingest, "_MEMORY_SHARE", 0.001)
    assert flattened(estimator(memory="1GB").fit(shards).model_) == expected
    assert len(written) > 1


def test_two_workers_change_nothing(shards, expected, client, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model = clone(estimator(scheduler=client)).fit(shards)
    assert flattened(model.model_) == expected
    remote = model.predict_proba(shards)
    np.testing.assert_array_equal(remote, model.set_params(scheduler=None).predict_proba(shards))
    assert not list(tmp_path.iterdir())


def test_a_view_travels_once_and_outside_the_tasks(shards, tmp_path):
    view = ingest.ingest(open_table(shards), Runner(1, folder=tmp_path / "work"), 0)
    packer = Packer(tmp_path)
    payloads = [packer.pack((view, k)) for k in range(3)]
    assert max(map(len, payloads)) < 500
    assert len(list(tmp_path.glob("sent-*"))) == 2  # the view, and its store
    first, second = (pickle.loads(payload)[0] for payload in payloads[:2])
    assert first is second
    np.testing.assert_array_equal(first.sample(50).values(), view.sample(50).values())


def test_the_ensemble_too(client, tmp_path):
    frame = mixed_frame(n_rows=400)
    here, there = (
        PTHSClassifier(random_state=0, **placement).fit(frame, "class", groups="protein").model_
        for placement in ({"n_jobs": 1}, {"scheduler": client, "work_dir": tmp_path})
    )
    assert flattened(here) == flattened(there)


def test_a_worker_is_killed_in_each_stage(shards, expected, client, tmp_path, monkeypatch):
    """The first task of each stage takes its worker down with it."""
    marks, stages, submit = tmp_path / "marks", [], cluster_module.Cluster.submit
    marks.mkdir()

    def die_once(mark, function, *arguments):
        if not mark.exists():
            mark.touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return function(*arguments)

    def submit_fatally(self, kept, *call):
        return submit(self, kept, *[die_once, marks / stages[-1]] * fatal(), *call)

    def fatal():
        return stages[-1].startswith(("Reading", "Binning", "Weigh", "Growing", "Predicting"))

    monkeypatch.setattr(cluster_module.Cluster, "submit", submit_fatally)
    job = Job(scheduler=client, progress=lambda title, *_: stages.append(title.split()[0]))
    model = train(Data([shards]), tmp_path / "m.rw", estimator(), job)
    assert flattened(model) == expected
    for name, where in (("there.csv", job), ("here.csv", Job())):
        predict(model, Data([shards]), tmp_path / name, where)
    assert (tmp_path / "there.csv").read_bytes() == (tmp_path / "here.csv").read_bytes()
    assert len(list(marks.iterdir())) == 5
    client.wait_for_workers(2, timeout=120)


def results_in(folder):
    return {file: file.stat().st_mtime_ns for file in folder.glob("*/[0-9a-f]*") if file.is_file()}


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.002)


# The command line, which sends itself a signal at a set point, however busy the machine is.
SIGNALLED = """
import os, signal, sys
from rarewood.cli import app, showing

def progress(self, title, done, total):
    if title.startswith("Growing") and done and pending:
        os.kill(os.getpid(), pending.pop())

pending, showing._Progress.__call__ = [int(sys.argv.pop(1))], progress
signal.signal(signal.SIGINT, signal.default_int_handler)
app.main()
"""


def signalled(how, *arguments):
    line = [sys.executable, "-c", SIGNALLED, *map(str, (int(how), *arguments))]
    return subprocess.Popen(line, stderr=subprocess.PIPE, text=True)


@pytest.mark.parametrize(("how", "remote"), [(signal.SIGKILL, True), (signal.SIGINT, False)])
def test_the_driver_is_killed_and_restarted(shards, expected, client, tmp_path, how, remote):
    output, work = tmp_path / "m.rw", tmp_path / "m.rw.work"
    output.write_text("an older model")
    arguments = ["train", shards, "-o", output, *OPTIONS, "--jobs", 1]
    arguments += ["--scheduler", client.scheduler.address] * remote
    with signalled(how, *arguments) as driver:
        assert "Traceback" not in driver.stderr.read()
    assert driver.returncode == (-how if how == signal.SIGKILL else 130)
    assert output.read_text() == "an older model"
    assert results_in(work)
    assert run_command(*arguments).returncode == 0
    assert flattened(load(output).model_) == expected
    assert not work.exists()


def test_a_full_disk_loses_no_finished_task(shards, expected, tmp_path, monkeypatch):
    dump, dumped = pickle.dump, []

    def until_full(value, file, **options):
        dumped.append(value)
        if len(dumped) == room:
            raise OSError(errno.ENOSPC, "No space left on device")
        dump(value, file, **options)

    monkeypatch.setattr(pickle, "dump", until_full)
    room = 0
    estimator(n_jobs=1, work_dir=tmp_path).fit(shards)
    room = n_tasks = len(dumped)
    dumped.clear()
    with pytest.raises(OSError, match="No space"):
        estimator(n_jobs=1, work_dir=tmp_path).fit(shards)
    assert flattened(estimator(n_jobs=1, work_dir=tmp_path).fit(shards).model_) == expected
    assert len(dumped) == n_tasks + 1


def test_a_scheduler_that_dies_is_reported_and_its_work_kept(shards, expected, tmp_path):
    output, work = tmp_path / "m.rw", tmp_path / "m.rw.work"
    arguments = ["train", shards, "-o", output, *OPTIONS]
    with local_cluster(1) as cluster:
        remote = [*arguments, "--scheduler", cluster.scheduler_address]
        with signalled(signal.SIGSTOP, *remote) as driver:
            os.waitid(os.P_PID, driver.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)
            cluster.close()
            driver.send_signal(signal.SIGCONT)
            complaint = driver.stderr.read()
    assert driver.returncode == 1
    assert complaint.splitlines()[-1].startswith("rarewood: the Dask scheduler went away")
    assert "Traceback" not in complaint
    assert results_in(work)
    assert run_command(*arguments).returncode == 0
    assert flattened(load(output).model_) == expected


@pytest.mark.parametrize("closed_by_its_owner", [False, True])
def test_each_call_says_that_the_scheduler_is_gone(tmp_path, closed_by_its_owner):
    with local_cluster(0) as cluster:
        client = Client(cluster.scheduler_address, set_as_default=False)
        client._timeout = 0.5  # for reconnecting; the first connection may take longer
        runner = cluster_module.Cluster(client, str(tmp_path))
        sent = [runner.submit(None, abs, k) for k in range(cluster_module._BATCH_TASKS)]
    wait_until(lambda: closed_by_its_owner or client.status == "closed")  # it tries to reconnect
    client.close()
    for call in (
        lambda: runner.result(sent[0]),
        lambda: runner.result(runner.submit(None, abs, 1)),
        lambda: runner.slots(0, None),
        lambda: runner.require_files([]),
        runner.wait_for_worker,
    ):
        with pytest.raises(ConnectionError, match="scheduler went away"):
            call()
    sent[1].cancel()  # as a failed stage does; an error here would hide the one above


def test_cancelled_tasks_leave_the_scheduler(tmp_path):
    with local_cluster(0) as cluster, Client(cluster, set_as_default=False) as client:
        runner = cluster_module.Cluster(client, str(tmp_path))
        sent = [runner.submit(None, abs, k) for k in range(cluster_module._BATCH_TASKS)]
        wait_until(lambda: len(cluster.scheduler.tasks) == len(sent))
        for task in sent[1:]:
            task.cancel()
        wait_until(lambda: len(cluster.scheduler.tasks) == 1)


def test_unfit_workers_are_reported_at_once(client, tmp_path, monkeypatch):
    with Runner(scheduler=client, folder=tmp_path / "work") as runner:
        with pytest.raises(RarewoodError, match=r"worker .* cannot use .*elsewhere\.csv"):
            runner.require_files([str(tmp_path / "elsewhere.csv")])
        monkeypatch.setattr(cluster_module, "__version__", "0.0.0")
        with pytest.raises(RarewoodError, match=r"worker .* runs rarewood .*install 0\.0\.0"):
            runner.require_files([])
        with pytest.raises(RarewoodError, match="a worker runs rarewood"):
            runner.map("Late", abs, [(1,)])
