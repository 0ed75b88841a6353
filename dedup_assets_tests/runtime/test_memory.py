"""Spilling changes no result, and the watch keeps mapped files within the limit."""

import shutil
import subprocess
import sys

import pytest

from dedup_assets import DedupError
from dedup_assets.matching import buckets, cluster_tasks, containment, copies, counting, index, passages
from dedup_assets.runtime import workers
from dedup_assets_tests.stages.test_combinations import awkward_records
from dedup_assets_tests.support import Prose, Site, rows

READ_ALL = """
import sys, time, psutil
from pathlib import Path
from dedup_assets.runtime.memory import mapped, watched
array, peak = mapped(Path(sys.argv[1]), "u1"), 0
with watched(int(sys.argv[2])):
    for start in range(0, len(array), 1 << 22):
        array[start : start + (1 << 22) : 4096].sum()
        time.sleep(0.004)
        peak = max(peak, psutil.Process().memory_info().rss)
print(peak)
"""


@pytest.mark.parametrize(
    "extra", [{}, {"profile": "news"}, {"profile": "ocr"}, {"passages.action": "remove", "split.test": 0.02}]
)
def test_arrays_in_files_and_tiny_tasks_give_the_same_result(tmp_path, monkeypatch, extra):
    prose = Prose("spilling")
    records = awkward_records(prose) + rows("own", [prose.page(3) for _ in range(200)])
    records += [record | {"text": prose.line(30)} for record in records[:5]]  # repeated ids

    def outcome(name):
        site = Site(tmp_path / name)
        site.run(records[:40], extra, "1")
        site.run(records[30:], extra | {"near.threshold": 0.95}, "2")
        result = site.run(records[35:], extra, "2")
        return [result.table(each).rows() for each in ("decisions", "links", "passages", "kept")], result.report[
            "previous_run"
        ]

    monkeypatch.setattr(buckets, "CROWDED", 3)
    expected = outcome("in memory")
    monkeypatch.setattr(buckets, "MEMBERS_AT_ONCE", 9)
    monkeypatch.setattr(index, "MEMBERS_AT_ONCE", 9)
    monkeypatch.setattr(buckets, "_UNMERGED_SHARE", 1 << 60)
    monkeypatch.setattr(counting, "_ROWS_PER_TASK", 2000)
    monkeypatch.setattr(workers, "_ARRAYS_IN_MEMORY", 1 << 60)
    monkeypatch.setattr(workers.slices, "__defaults__", (7,))
    monkeypatch.setattr(cluster_tasks, "TASK_UNITS", 500)
    monkeypatch.setattr(copies, "_ENTRIES_PER_TASK", 3)
    monkeypatch.setattr(containment, "_NODES_PER_TASK", 5)
    monkeypatch.setattr(passages, "_ROWS_PER_TASK", 5)
    assert outcome("in files") == expected


def test_a_file_larger_than_the_limit_is_never_mapped_whole(tmp_path):
    with (tmp_path / "large").open("wb") as file:
        file.truncate(1_000_000_000)
    peaks = [
        int(subprocess.check_output([sys.executable, "-c", READ_ALL, file.name, str(limit)]))
        for limit in (400_000_000, 1 << 40)
    ]
    assert peaks[0] < 700_000_000 < 1_000_000_000 < peaks[1]


def test_a_disk_that_cannot_hold_the_run_is_refused_at_once(site, monkeypatch):
    usage = shutil.disk_usage(site.path)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage._replace(free=150))
    with pytest.raises(DedupError, match="too little disk space: 2 records"):
        site.run(rows("r", ["a", "b"]))
