"""Reading speed beside PyArrow, SciPy, liac-arff and scikit-learn, and the memory that it takes.

Our times include opening the file and converting to float32. The peers have one thread; we are
timed on one, and on two as `train` and `predict` read.
"""

import sys
import tempfile
from collections import deque
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import arff
import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
from common import THREADS, extra_memory, load_contacts, parser, print_header, print_row, run, timed
from scipy.io.arff import loadarff
from sklearn.datasets import dump_svmlight_file, load_svmlight_file

from rarewood.hashing import GOLDEN, mixed
from rarewood.tables.opening import open_table
from rarewood.tables.writing import write_table


def drain(batches):
    deque(batches, maxlen=0)


def ours(path):
    drain(open_table(path).batches())


def ours_in_parallel(path):
    with ThreadPoolExecutor(THREADS) as pool:
        drain(pool.map(lambda part: drain(part.batches()), open_table(path).parts))


def arrow_csv(path):
    """Given the types, which is quicker than letting it guess them."""
    with path.open() as file:
        types = dict.fromkeys(file.readline().strip().split(","), pa.float32())
    options = pa.csv.ReadOptions(use_threads=False), None, pa.csv.ConvertOptions(column_types=types)
    drain(pa.csv.open_csv(path, *options))


def arrow_parquet(path):
    drain(pq.ParquetFile(path, pre_buffer=False).iter_batches(use_threads=False))


def scipy_arff(path):
    loadarff(path)


def liac_arff(path):
    with path.open() as file:
        arff.load(file)


def sklearn_libsvm(path):
    load_svmlight_file(path, dtype=np.float32)


def written(path, table, copies=1):
    write_table(path, table.layout, list(table.batches()) * copies)
    return path


def cases(arguments, folder):
    """A title, a file and its peers."""
    X, y, _ = load_contacts(arguments.contacts)
    rows, few = arguments.rows, arguments.rows // 10
    contacts = open_table(X[:rows], y[:rows])
    yield f"CSV, {rows:,} x 631", written(folder / "a.csv", contacts), [arrow_csv]
    parquet = written(folder / "a.parquet", contacts)
    yield f"Parquet, {rows:,} x 631", parquet, [arrow_parquet]
    pq.write_table(pq.read_table(parquet), folder / "b.parquet")
    yield "The same in one row group", folder / "b.parquet", [arrow_parquet]

    both = [scipy_arff, liac_arff]
    declared = open_table(arguments.data / "wide/ecbdl14_sample100.parquet")
    copied = written(folder / "a.arff", declared, few // 100)
    yield f"ARFF, {few:,} x 631 (92 nominal)", copied, both
    homology = open_table(arguments.data / "imbalanced/kdd04_protein_homology_third.parquet")
    yield "ARFF, 47,172 x 74", written(folder / "b.arff", homology), both
    sick = arguments.data / "formats/sick.arff"
    yield "ARFF, 75,440 x 29 (22 nominal)", written(folder / "c.arff", open_table(sick), 20), both
    yield "`sick.arff`, 3,772 x 29", sick, [liac_arff]
    dump_svmlight_file(np.array(X[:few]), y[:few], str(folder / "a.svm"))
    yield f"libsvm, {few:,} x 631", folder / "a.svm", [sklearn_libsvm]


def memory(path):
    """In a process of its own: the bytes that reading adds, and those that the table promised."""
    mixed(np.arange(1), GOLDEN)  # any kernel loads Numba, which is part of the program's own share
    print(extra_memory(lambda: ours(path))[0], open_table(path).part_bytes)


def main():
    arguments = parser(__doc__)
    arguments.add_argument("--rows", type=int, default=100_000, help="rows of the contact table")
    arguments.add_argument("--memory-of", type=Path, help="only measure the memory of this file")
    arguments = arguments.parse_args()
    if arguments.memory_of:
        memory(arguments.memory_of)
        return
    speeds = "Speed, 1 thread", "Speed, 2 threads"
    print_header("File", "MB", "Peer", "Peer, s", *speeds, "Peak MB", "Reserved MB")
    with tempfile.TemporaryDirectory() as folder:
        for title, path, peers in cases(arguments, Path(folder)):
            times = [timed(partial(read, path), 1)[0] for read in (ours, ours_in_parallel)]
            output = run([sys.executable, __file__, "--memory-of", str(path)])[2]
            memories = [int(word) >> 20 for word in output.split()]
            for peer in peers:
                theirs, _ = timed(partial(peer, path), 1.5)
                ratios = (f"{theirs / seconds:.3g}x" for seconds in times)
                size = path.stat().st_size / 2**20
                print_row(title, size, peer.__name__, theirs, *ratios, *memories)


if __name__ == "__main__":
    main()
