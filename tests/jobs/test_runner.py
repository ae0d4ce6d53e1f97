import multiprocessing
import shutil
import threading
import time

import pytest

from rarewood import RarewoodError
from rarewood.jobs import resources
from rarewood.jobs.resources import PROGRAM_BYTES, format_bytes, parse_bytes, require_disk
from rarewood.jobs.runner import Runner

calls = []


def square(n):
    calls.append(n)
    return n * n


def interrupted(folder, inputs, numbers):
    calls.clear()
    try:
        with Runner(1, folder=folder, inputs=inputs) as runner:
            assert runner.map("Squaring", square, [(n,) for n in numbers]) == [
                n * n for n in numbers
            ]
            raise KeyboardInterrupt
    except KeyboardInterrupt:
        return list(calls)


def test_only_the_same_task_on_the_same_input_is_reused(tmp_path):
    folder, data = tmp_path / "work", tmp_path / "data"
    data.write_text("a")
    assert interrupted(folder, [data], [1, 2]) == [1, 2]
    assert interrupted(folder, [data], [2, 3, 1]) == [3]
    data.write_text("bb")
    assert interrupted(folder, [data], [1]) == [1]
    with Runner(1, folder=folder, inputs=[data]):
        assert sum(each.is_dir() for each in folder.iterdir()) == 1
    assert not folder.exists()


def test_a_work_folder_has_one_owner_and_is_never_the_users(tmp_path):
    with Runner(folder=tmp_path / "work"), pytest.raises(RarewoodError, match="another run"):
        Runner(folder=tmp_path / "work")
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(RarewoodError, match="holds other files"):
        Runner(folder=tmp_path)
    assert (tmp_path / "notes.txt").exists()


def test_the_budget_sets_how_many_tasks_run_at_once():
    def thread(_):
        time.sleep(0.01)
        return threading.get_ident()

    runner, tasks = Runner(8, memory=PROGRAM_BYTES + 250_000_000), [(k,) for k in range(12)]
    assert len(set(runner.map("Waiting", thread, tasks, task_bytes=10**8))) == 2
    with pytest.raises(RarewoodError, match=f"--memory {format_bytes(PROGRAM_BYTES + 1.1 * 3e8)}"):
        runner.map("Waiting", thread, tasks, task_bytes=3 * 10**8)


def test_a_stream_looks_only_a_little_ahead():
    calls.clear()
    results = Runner(2).stream("Squaring", square, ((n,) for n in range(100)))
    assert [next(results), next(results)] == [0, 1]
    assert len(calls) < 6


def squares_on_two_threads():
    return Runner(2).map("Squaring", square, [(n,) for n in range(8)])


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_process_does_not_wait_for_its_parents_threads():
    expected = squares_on_two_threads()
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(squares_on_two_threads).get(timeout=30) == expected


def test_a_task_may_run_threads_of_its_own():
    expected = squares_on_two_threads()
    assert Runner(2).map("Nesting", squares_on_two_threads, [()] * 4) == [expected] * 4


def test_sizes():
    assert [parse_bytes(s) for s in ("4GB", "1.5 gib", "500m", 7)] == [4e9, 1.5 * 2**30, 5e8, 7]
    with pytest.raises(RarewoodError, match="plenty"):
        parse_bytes("plenty")


def test_limits_are_read_from_every_control_group_above(tmp_path):
    files = {
        "proc/self/cgroup": "0::/job/step\n3:cpu,cpuacct:/old\n",
        "sys/fs/cgroup/job/step/cpu.max": "max 100000\n",
        "sys/fs/cgroup/job/cpu.max": "200000 100000\n",
        "sys/fs/cgroup/cpu/old/quota": "50000\n",
        "sys/fs/cgroup/cpu/old/period": "100000\n",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    found = list(resources._cgroup_limits("cpu", "cpu.max", "quota period", tmp_path))
    assert found == [["200000", "100000"], ["50000", "100000"]]


def test_too_little_disk_is_refused(tmp_path):
    free = shutil.disk_usage(tmp_path).free
    require_disk(tmp_path, 2 * free, done=1.5 * free)
    with pytest.raises(RarewoodError, match="--work-dir"):
        require_disk(tmp_path, 2 * free)
