"""The cost of making pair features on demand, beside reading the same rows from Parquet."""

from functools import partial

from common import print_header, print_row, timed
from contacts_common import load_chains, parser

from rarewood.bio.proteins.pairs import pair_table, slabs_of
from rarewood.jobs.runner import Runner
from rarewood.store.ingest import ingest
from rarewood.tables.opening import open_table
from rarewood.tables.writing import write_table


def drain(part):
    return sum(map(len, part.batches()))


def main():
    made = parser(__doc__)
    made.add_argument("--step", type=int, default=100, help="take every so-manyth chain")
    arguments = made.parse_args()
    train, _, encoder = load_chains(arguments)
    chains, path = train[:: arguments.step], arguments.work / "pairs.parquet"
    sources = {
        "Chains, with their states predicted": lambda: pair_table(slabs_of(chains, encoder)),
        "Parquet": lambda: open_table(str(path)),
    }
    table = pair_table(slabs_of(chains, encoder))
    n_rows = write_table(path, table.layout, table.batches())

    def produce(source):
        with Runner(arguments.threads) as runner:
            return runner.map("", drain, [(part,) for part in source().parts])

    def store(source):
        with Runner(arguments.threads) as runner:
            return ingest(source(), runner, 0)

    print(f"{n_rows:,} pairs of {len(chains)} chains")
    print_header("Source", "Float rows, s", "Whole ingest, s")
    for name, source in sources.items():
        store(source)
        print_row(name, *(timed(partial(step, source), 1)[0] for step in (produce, store)))
    path.unlink()


if __name__ == "__main__":
    main()
