"""The Ray engine on two real nodes. It must give what the local engine gives."""

import json

import polars as pl
import pytest

from dedup_assets import DedupError
from dedup_assets.settings import load_settings
from dedup_assets_tests import two_nodes
from dedup_assets_tests.readers.samples import mail, pdf
from dedup_assets_tests.stages.test_combinations import awkward_records
from dedup_assets_tests.stages.test_paraphrases import FERRY, FERRY_AGAIN, RATES
from dedup_assets_tests.support import DEDUP, Snapshot, command, rows, write_lines
from dedup_assets_tests.two_nodes import ON_RAY

pytestmark = pytest.mark.xdist_group("ray")


@pytest.fixture(scope="module")
def cluster():
    if not two_nodes.can_start():
        pytest.skip("Ray is started only in a network namespace, and none can be made here")
    with two_nodes.two_nodes() as started:
        yield started


def tables(path):
    return {name: Snapshot(path).table(name).rows() for name in ("decisions", "links", "passages", "leaks", "rejected")}


def options(**settings):
    return [part for key, value in settings.items() for part in ("--set", f"{key.replace('__', '.')}={value}")]


def test_every_kind_of_task_gives_the_local_result(cluster, tmp_path, prose):
    records, folder, story = awkward_records(prose), tmp_path / "in", prose.page(6)
    lines = write_lines(folder / "a.jsonl", records[:50] + rows("m", [FERRY, FERRY_AGAIN, RATES]))
    lines.write_text(lines.read_text() + "{broken\n")
    pl.DataFrame(records[50:90]).write_parquet(folder / "b.parquet")
    (folder / "c.csv").write_text(pl.DataFrame(records[90:]).write_csv() + "a,row,with,far,too,many,cells\n")
    (folder / "d.pdf").write_bytes(pdf([story]))
    (folder / "e.eml").write_bytes(mail(f"{story} more"))
    (folder / "f.pdf").write_bytes(b"%PDF-1.4 cut short")
    write_lines(tmp_path / "quiz.jsonl", rows("item", [records[1]["text"]]))
    given = ["run", "in", "--eval", "quiz.jsonl"]
    given += options(
        input__on_error="skip", near__must_agree="numbers", containment__action="remove", semantic__action="flag"
    )

    assert command(*given, "--out", "local", cwd=tmp_path).returncode == 0
    done = cluster.run(DEDUP, *given, "--out", "ray", *ON_RAY, cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    expected = tables(tmp_path / "local/default")
    assert all(expected.values())
    assert len(expected["rejected"]) == 3
    assert {"paraphrase", "near_copy"} <= {link[3] for link in expected["links"]}
    assert tables(tmp_path / "ray/default") == expected
    indexes = [(tmp_path / name / "default/index/bands.index").read_bytes() for name in ("local", "ray")]
    assert indexes[0] == indexes[1]


def test_killed_workers_change_nothing(cluster, tmp_path, prose):
    texts = [prose.page(4) for _ in range(3000)]
    for number in range(4):
        write_lines(tmp_path / f"in/{number}.jsonl", rows(f"{number}-", [prose.changed(text) for text in texts]))
    assert command("run", tmp_path / "in", "--out", tmp_path / "local").returncode == 0
    run = cluster.start(DEDUP, "run", tmp_path / "in", "--out", tmp_path / "ray", *ON_RAY)
    killed = [cluster.kill_worker(doing, run) for doing in ("_call", "_keyed", "_call")]
    said = run.communicate()
    assert (killed, run.returncode) == ([True] * 3, 0), said
    assert json.loads((tmp_path / "ray/default/report.json").read_text())["links"]["within_scopes"] > 5000
    assert tables(tmp_path / "ray/default") == tables(tmp_path / "local/default")


@pytest.mark.parametrize("fault", ["the input", "the output folder", "line 2", "Cannot join"])
def test_faults_are_named(cluster, tmp_path, fault):
    source = write_lines((cluster.hidden if fault == "the input" else tmp_path) / "a.jsonl", rows("r", ["a"]))
    source.write_text(source.read_text() + "{broken\n")
    out = (cluster.hidden if fault == "the output folder" else tmp_path) / "out"
    elsewhere = options(resources__address="127.0.0.1:1") * (fault == "Cannot join")
    done = cluster.run(DEDUP, "run", source, "--out", out, *ON_RAY, *elsewhere)
    assert (done.returncode, fault in done.stderr, "Traceback" in done.stderr) == (2, True, False), done.stderr


@pytest.mark.parametrize("address", [None, "local", "auto", "ray://head:10001"])
def test_no_cluster_is_started_or_guessed(address):
    with pytest.raises(DedupError, match="HOST:PORT"):
        load_settings(overrides=[{"resources": {"engine": "ray", "address": address}}])
