"""Training from files: the memory bound, growth with rows, ingest, and workers.

    python benchmarks/scale.py --contacts DIR --scratch DIR [--parts files memory ingest workers]

`files` writes the inputs into the scratch folder (9 GB): a million rows of the contact table as
Parquet and as CSV, and CSV files of 0.3 and 3 times as many. In the largest, the rows come three
times, told apart by a first column.
"""

import collections
import itertools
import tempfile
import time
from pathlib import Path

import common
import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq

from rarewood import ROSEFWClassifier
from rarewood.jobs.cluster import Cluster
from rarewood.jobs.runner import Runner
from rarewood.store.ingest import ingest
from rarewood.tables.opening import open_table

ROWS, STEP = 1_000_000, 50_000
TRAIN = ["--method", "rosefw", "--group", "chain", "--jobs", common.THREADS, "--quiet"]


def files(arguments):
    X, y, chain = common.load_contacts(arguments.contacts)
    folder, writer = arguments.scratch, None
    sizes = {"tenth.csv": 0.3 * ROWS, "million.csv": ROWS, "whole.csv": 3 * ROWS}
    outputs = {name: (folder / name).open("wb") for name in sizes}
    for start in range(0, ROWS, STEP):
        own = slice(start, start + STEP)
        columns = {f"x{j}": column for j, column in enumerate(np.ascontiguousarray(X[own].T))}
        table = pa.table(columns | {"chain": chain[own], "contact": y[own]})
        writer = writer or pq.ParquetWriter(folder / "million.parquet", table.schema)
        writer.write_table(table)
        pyarrow.csv.write_csv(table, text := pa.BufferOutputStream())
        header, lines = text.getvalue().to_pybytes().split(b"\n", 1)
        for name, file in outputs.items():
            file.write(b"" if start else b"copy," + header + b"\n")
            for copy in range(3):
                if copy * ROWS + start < sizes[name]:
                    file.writelines(b"%d,%s\n" % (copy, line) for line in lines.splitlines())
    for file in (writer, *outputs.values()):
        file.close()


def memory(arguments):
    folder, found = arguments.scratch, {}
    common.print_header("File", "GB", "--memory", "Seconds", "Peak, MB", "Model")
    for name, budget in (
        ("tenth.csv", arguments.memory), ("whole.csv", arguments.memory), ("whole.csv", "20GB"),
    ):  # fmt: skip
        model = folder / f"{name}.{budget}.rw"
        command = common.rarewood("train", folder / name, "-o", model, "--memory", budget, *TRAIN)
        seconds, peak, _ = common.run(command)
        found[name, budget] = seconds, model.read_bytes()
        sizes = (folder / name).stat().st_size / 1e9, f"{model.stat().st_size / 1e6:.0f} MB"
        common.print_row(name, sizes[0], budget, seconds, round(peak / 1e6), sizes[1])
    tenth, bounded, free = found.values()
    print(f"\nBounded over in-memory time: {bounded[0] / free[0]:.2f}")
    print(f"Ten times the rows: {bounded[0] / tenth[0]:.2f} times the time")
    print(f"The two models of the whole file are identical: {bounded[1] == free[1]}")


def reading(arguments):
    pa.set_cpu_count(common.THREADS)

    def bare(path):
        if path.suffix == ".parquet":
            return sum(map(len, pq.ParquetFile(path, pre_buffer=False).iter_batches()))
        # Types are given, as Arrow would otherwise freeze them on the first block.
        types = dict.fromkeys(pyarrow.csv.open_csv(path).schema.names, pa.float32())
        options = pyarrow.csv.ConvertOptions(column_types=types)
        return sum(map(len, pyarrow.csv.open_csv(path, convert_options=options)))

    def ours(path, budget):
        with (
            tempfile.TemporaryDirectory(dir=arguments.scratch) as folder,
            Runner(common.THREADS, budget, folder=Path(folder) / "work") as runner,
        ):
            return ingest(open_table(path, groups="chain"), runner, 0).n_rows

    common.print_header("File", "Bare read, s", "Into memory, s", "Ratio", "Onto disk, s", "Ratio")
    ours(arguments.scratch / "million.parquet", "1GB")  # warm
    for path in (arguments.scratch / name for name in ("million.csv", "million.parquet")):
        peer, _ = common.timed(lambda: bare(path), at_least=3)  # noqa: B023
        cells = []
        for budget in ("20GB", "1GB"):
            seconds, _ = common.timed(lambda: ours(path, budget), at_least=3)  # noqa: B023
            cells += [seconds, seconds / peer]
        common.print_row(path.name, peer, *cells)


def workers(arguments):
    """The same fit on two and on one single-thread worker, with each stage's tasks."""
    from distributed import Client, LocalCluster, get_task_stream

    path, warm = arguments.scratch / "million.csv", arguments.scratch / "warm.csv"
    with path.open("rb") as lines:
        warm.write_bytes(b"".join(itertools.islice(lines, 30_000)))
    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "memory_limit": "8GB"}
    runs = []
    for n_workers in (2, 1):
        with (
            LocalCluster(n_workers=n_workers, threads_per_worker=1, **local) as cluster,
            Client(cluster) as client,
        ):
            model = ROSEFWClassifier(scheduler=client, work_dir=arguments.scratch, random_state=0)
            # The first whole fit also fills the operating system's cache, for both runs.
            model.fit(warm if runs else path, groups="chain")
            with get_task_stream(client) as stream, Watch() as watch:
                start, busy = time.perf_counter(), time.process_time()
                model.fit(path, groups="chain")
                seconds, busy = time.perf_counter() - start, time.process_time() - busy
        steps = [(task["key"], step) for task in stream.data for step in task["startstops"]]
        times = {key: s["stop"] - s["start"] for key, s in steps if s["action"] == "compute"}
        model.set_params(scheduler=None, work_dir=None)
        runs.append((seconds, sum(times.values()), busy, model.predict_proba(warm)))
    common.print_header("Workers", "Seconds", "In tasks", "Driver and scheduler, processor seconds")
    for n_workers, run in zip((2, 1), runs, strict=True):
        common.print_row(n_workers, *run[:3])
    two, one = runs
    print(f"\nRatio {one[0] / two[0]:.2f}; the same scores: {np.array_equal(one[3], two[3])}")
    common.print_header("Stage, on one worker", "Tasks", "Total, s", "Longest, s", "Sent, MB")
    for title, sent in watch.sent.items():
        own = [times[key] for key in sent]
        common.print_row(title, len(own), sum(own), max(own), sum(sent.values()) / 1e6)


class Watch:
    """Records the key and the size of each task that a stage sends to the cluster."""

    def __enter__(self):
        self.sent = collections.defaultdict(dict)
        self.originals = run, result = Runner._run, Cluster.result

        def watched_run(runner, title, *rest):
            self.title = title.split(",")[0]
            return run(runner, title, *rest)

        def watched_result(cluster, task):
            value = result(cluster, task)
            self.sent[self.title][task.future.key] = len(task.payload)
            return value

        Runner._run, Cluster.result = watched_run, watched_result
        return self

    def __exit__(self, *_):
        Runner._run, Cluster.result = self.originals


if __name__ == "__main__":
    parts = {"files": files, "memory": memory, "ingest": reading, "workers": workers}
    parser = common.parser(__doc__)
    parser.add_argument("--scratch", type=Path, required=True)
    parser.add_argument("--parts", nargs="+", choices=list(parts), default=list(parts))
    parser.add_argument("--memory", default="650MB")
    arguments = parser.parse_args()
    arguments.scratch.mkdir(parents=True, exist_ok=True)
    for part in arguments.parts:
        parts[part](arguments)
