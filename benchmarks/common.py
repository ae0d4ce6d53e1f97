"""What the benchmark scripts share: data, clocks, peak memory and tables."""

import argparse
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import psutil

from rarewood.jobs.resources import release_memory

THREADS = 2


def parser(description):
    """Arguments that say where the data is."""
    made = argparse.ArgumentParser(description=description)
    made.add_argument("--data", type=Path, default=Path("../shared/data"), help="the data sets")
    made.add_argument("--contacts", type=Path, help="the folder that contact_table.py wrote")
    return made


def load_table(path):
    """Features as C-ordered float32 (levels as codes, NaN where missing) and class codes."""
    import pandas as pd

    frame = pd.read_parquet(path)
    y = pd.factorize(frame.pop("class"), sort=True)[0]
    for name in frame.select_dtypes(exclude="number"):
        codes = pd.factorize(frame[name], sort=True)[0]
        frame[name] = np.where(codes < 0, np.nan, codes)
    return np.ascontiguousarray(frame, np.float32), y


def load_contacts(folder, split="train"):
    """The contact table's features (mapped, not read), labels and chains."""
    X = np.load(Path(folder) / f"{split}_X.npy", mmap_mode="r")
    return X, *(np.load(Path(folder) / f"{split}_{part}.npy") for part in ("y", "group"))


def timed(function, at_least=0.5, most=25):
    """The median seconds of a call, repeated until `at_least` seconds are spent, and its result."""
    times = []
    while sum(times) < at_least and len(times) < most:
        start = time.perf_counter()
        result = function()
        times.append(time.perf_counter() - start)
    return float(np.median(times)), result


def rarewood(*arguments):
    """The command line of a `rarewood` call in this environment."""
    return [sys.executable, "-m", "rarewood", *map(str, arguments)]


def run(command):
    """Seconds, peak resident bytes (mapped pages included) and standard output of a command."""
    start, peak = time.perf_counter(), 0
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        while True:
            peak = max(peak, peak_bytes(process.pid))
            try:
                output, _ = process.communicate(timeout=0.02)
                break
            except subprocess.TimeoutExpired:
                pass
    if process.returncode:
        raise SystemExit(f"failed: {' '.join(command)}")
    return time.perf_counter() - start, peak, output


def peak_bytes(pid="self"):
    """The kernel's high-water mark of a process's resident memory (Linux)."""
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return 1024 * sum(int(line.split()[1]) for line in lines if line.startswith("VmHWM"))


def extra_memory(function):
    """By how many bytes a call raises resident memory at its peak, and its result."""
    release_memory()  # else the call could reuse what earlier ones left with the allocator
    Path("/proc/self/clear_refs").write_text("5")
    before = psutil.Process().memory_info().rss
    result = function()
    return peak_bytes() - before, result


def geometric_mean(values):
    return float(np.exp(np.mean(np.log(values))))


def print_row(*cells):
    """One row of a Markdown table, printed as soon as it is known."""
    shown = (f"{cell:.3g}" if isinstance(cell, float) else str(cell) for cell in cells)
    print(f"| {' | '.join(shown)} |", flush=True)


def print_header(*names):
    print()
    print_row(*names)
    print_row(*["---"] * len(names))
