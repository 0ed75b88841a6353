import json
import subprocess
import sys
import tarfile
from pathlib import Path
from unittest.mock import ANY

import duckdb
import pytest

from dedup_assets import DedupError, Lookup
from dedup_assets.api.recheck import recheck
from dedup_assets.engine.plan import plan_from_store
from dedup_assets.review.explain import explain
from dedup_assets.review.export import export
from dedup_assets.review.result_view import ResultView
from dedup_assets.stages import PIPELINE
from dedup_assets.store.database import STORAGE_VERSION
from dedup_assets.store.output import check_snapshot_name, natural_order
from dedup_assets_tests.support import ROOT, carry_out, rows


def amend_manifest(result, **values):
    path = result.path / "manifest.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | values))


def test_the_store_has_a_documented_table_for_every_asset(site):
    with duckdb.connect(site.run(rows("r", ["a", "a"])).path / "store.duckdb", read_only=True) as store:
        tables = {name for (name,) in store.sql("SHOW TABLES").fetchall()}
        assert store.sql("SELECT id FROM decontaminated_set JOIN snapshot_inputs USING (record)").fetchall() == [
            ("r0",)
        ]
        assert store.sql("SELECT tags['storage_version'] FROM duckdb_databases() LIMIT 1").fetchall()[0] == (
            f"{STORAGE_VERSION}+",
        )
    assert tables >= {*PIPELINE.stages, "published_snapshot"}
    assert [name for name in tables if f"`{name}`" not in (ROOT / "docs/store.md").read_text()] == []


@pytest.mark.web
def test_a_store_saved_in_format_1_opens_whole(site):
    with tarfile.open(Path(__file__).with_name("format-1.tar.xz")) as archive:
        archive.extractall(site.output.root, filter="data")
    old = site["2026-01"]
    before = old.decisions
    assert (len(before), len(old.kept), before["ferry-reprint"]["canonical_id"]) == (28, 20, "ferry")
    assert all(verdict.passed for verdict in recheck(old.path).values())
    assert "near copy of 'ferry'" in explain(ResultView.open(old.path), "ferry-reprint")
    assert "in one cluster" in explain(ResultView.open(old.path), "ferry-reprint", "ferry")
    assert len(export(ResultView.open(old.path), site.path / "all.jsonl", True)[0].read_text().splitlines()) == 28
    text = old.table("kept").filter(id="rules")["text"][0] + " Signed."
    assert Lookup(site.output.root).find(text)["other_id"].to_list() == ["rules"]
    assert site.run(rows("new", [text], source="office"), {"scope.cross_snapshot": "remove"}, "2026-02").kept == set()
    (old.path / "report.json").unlink()
    carry_out(plan_from_store(site.output, "2026-01"))
    assert old.decisions == {name: row | {"differences": ANY} for name, row in before.items()}


def test_a_newer_format_is_refused_by_name(site):
    result = site.run(rows("r", ["a"]))
    amend_manifest(result, format_version=3)
    for attempt in (
        lambda: recheck(result.path),
        lambda: site.run(rows("r", ["b"])),
        lambda: Lookup(site.output.root).find("a"),
    ):
        with pytest.raises(DedupError, match="store format 3"):
            attempt()


def test_an_index_with_another_seed_is_refused_by_name(site):
    result = site.run(rows("r", ["a"]), snapshot="1")
    amend_manifest(
        result, index_rules=json.loads((result.path / "manifest.json").read_text())["index_rules"] | {"seed": 2}
    )
    for attempt in (lambda: site.run(rows("r", ["a"]), snapshot="2"), lambda: Lookup(site.output.root).find("a")):
        with pytest.raises(DedupError, match="seed 2, not 1"):
            attempt()


def test_a_notebook_with_the_store_open_holds_up_nothing(site):
    result = site.run(rows("old", ["a"]))
    script = (
        "import duckdb, sys; store = duckdb.connect(sys.argv[1]); "
        "store.sql('CREATE TABLE mine AS SELECT 1'); print(flush=True); input()"
    )
    with subprocess.Popen(
        [sys.executable, "-c", script, result.path / "store.duckdb"], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as notebook:
        notebook.stdout.readline()
        assert all(verdict.passed for verdict in recheck(result.path).values())
        assert site.run(rows("new", ["a"])).kept == {"new0"}
        notebook.communicate(b"\n")


def test_files_that_users_saved_in_a_result_outlive_a_rerun(site):
    (site.run(rows("old", ["a"])).path / "notes.txt").write_text("mine")
    assert (site.run(rows("new", ["a"])).path / "notes.txt").read_text() == "mine"


def test_a_folder_in_the_place_of_a_snapshot_is_not_replaced(site):
    (site.output.root / "default").mkdir(parents=True)
    with pytest.raises(DedupError, match="Move it"):
        site.run(rows("r", ["a"]))


@pytest.mark.parametrize("name", ["", "..", "../x", "a/b", ".work", "a|b", "a\n", "x" * 201])
def test_unsafe_snapshot_names_are_refused(name):
    with pytest.raises(DedupError, match="cannot name a snapshot"):
        check_snapshot_name(name)


def test_snapshots_sort_naturally():
    assert sorted(["2026-10", "b", "2026-9", "2025-12", "a2"], key=natural_order) == [
        "2025-12",
        "2026-9",
        "2026-10",
        "a2",
        "b",
    ]
