"""Where a job works, and how soon a budget that is too small is refused."""

import re

import pytest
from samples import mixed_frame

from rarewood import ForestClassifier, PTHSClassifier, RarewoodError
from rarewood.estimators import budget
from rarewood.jobs.resources import PROGRAM_BYTES, parse_bytes
from rarewood.jobs.runner import Runner
from rarewood.tables.batch import Table
from rarewood.tables.opening import open_table
from rarewood.workflows.job import Job
from rarewood.workflows.train import train_table


def test_jobs_side_by_side_each_work_in_the_work_dir(tmp_path):
    job = Job(work_dir=tmp_path)
    with job.runner([], None, "cv") as first, job.runner([], None, "cv") as second:
        assert first.folder != second.folder
        assert tmp_path.resolve() in set(first.folder.parents) & set(second.folder.parents)
    assert not list(tmp_path.iterdir())


def long_table(folder, frame, ending="csv", n_shards=8, **columns):
    """Shards that stand for a table of 50 million rows."""
    for k in range(n_shards):
        frame[k * 500 : (k + 1) * 500].to_csv(folder / f"{k}.{ending}", index=False)
    table = open_table(folder / f"*.{ending}", **columns)
    return Table(table.layout, table.parts, 50_000_000 * len(table.layout.features), table.files)


def require_memory(estimator, table, runner):
    budget.require_training_memory(estimator._bag_bytes, estimator._memory_remedy, table, runner, 1)


@pytest.mark.parametrize("estimator", [ForestClassifier(n_partitions=1), PTHSClassifier()])
def test_a_small_budget_is_refused_before_the_table_is_read(tmp_path, estimator):
    table = long_table(tmp_path, mixed_frame(n_rows=4000, n_numeric=200))
    stages = set()
    runner = Runner(1, PROGRAM_BYTES + 100_000_000, progress=lambda title, *_: stages.add(title))
    with pytest.raises(RarewoodError, match="training needs") as refusal:
        train_table(table, tmp_path / "m.rw", estimator, runner)
    assert stages == {"Sampling labels"}
    advised = re.search(r"--memory (\S+)", str(refusal.value))[1]
    require_memory(estimator, table, Runner(1, parse_bytes(advised)))


def test_the_end_of_a_sorted_file_is_not_taken_for_the_whole(tmp_path):
    frame = mixed_frame(n_rows=4000)
    forest, runner = ForestClassifier(sampling="under", n_partitions=1), Runner(1, "500MB")
    with pytest.raises(RarewoodError, match="--partitions"):
        require_memory(forest, long_table(tmp_path, frame), runner)
    require_memory(forest, long_table(tmp_path, frame.sort_values("class")), runner)


@pytest.mark.parametrize("n_shards", [1, 8])
def test_rows_that_will_not_be_trained_on_need_no_memory(tmp_path, n_shards):
    def check(frame, ending="csv", **columns):
        table = long_table(tmp_path, frame, ending, n_shards, **columns)
        require_memory(forest, table, Runner(1, "3.5GB"))

    frame, forest = mixed_frame(n_rows=4000), ForestClassifier(sampling="none", n_partitions=1)
    with pytest.raises(RarewoodError, match="training needs"):
        check(frame)
    few = frame.index % 10 == 0
    check(frame.assign(**{"class": frame["class"].where(few)}))
    check(frame.assign(f0=few * 1.5), weights="f0")
    check(frame, "csv.gz")  # its length is only a guess


@pytest.mark.parametrize("n_short", [0, 3000])
def test_short_first_lines_do_not_inflate_a_table(tmp_path, n_short):
    rows = ["0," * 20 + "a\n"] * n_short + ["0.123456789," * 20 + "b\n"] * 20_000
    header = ",".join(f"f{j}" for j in range(20)) + ",class\n"
    (tmp_path / "t.csv").write_text(header + "".join(rows))
    assert open_table(tmp_path / "t.csv").n_cells == pytest.approx(20 * len(rows), rel=0.15)
