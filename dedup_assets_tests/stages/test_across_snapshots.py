from itertools import permutations

import pytest

from dedup_assets import DedupError, copy_counts
from dedup_assets.api.recheck import recheck
from dedup_assets.engine.plan import made_stale, plan_from_store
from dedup_assets.stages import PIPELINE
from dedup_assets_tests.support import WEB, Site, carry_out, rows

REMOVE = {"scope.cross_snapshot": "remove"}


def settle(site):
    while jobs := [
        name for name in site.output.snapshots() if not PIPELINE.is_current(plan_from_store(site.output, name))
    ]:
        carry_out(plan_from_store(site.output, jobs[0]))


@pytest.mark.web
def test_copies_are_linked_by_default_and_removed_on_request_without_the_old_files(site, prose):
    text = prose.line(100)
    site.run(rows("old", [text, "hi"]), snapshot="2026-9")
    (site.path / "2026-9.jsonl").unlink()
    records = rows("new", [f"{text} x", "HI", "HI", prose.line(100)])
    assert site.run(records, snapshot="2026-10").links == {
        ("new0", "old0", "2026-9", "near_copy"),
        ("new1", "old1", "2026-9", "same_text"),
    }
    result = site.run(records, REMOVE, "2026-10")
    named = {
        name: (row["canonical_snapshot"], row["canonical_id"], row["similarity"])
        for name, row in result.decisions.items()
        if not row["kept"]
    }
    assert named == {"new0": ("2026-9", "old0", 96 / 97), "new1": ("2026-9", "old1", 1), "new2": ("2026-9", "old1", 1)}
    assert all(verdict.passed for verdict in recheck(result.path).values())
    assert site.run(records, {"scope.cross_snapshot": "off"}, "2026-10").links == set()


@pytest.mark.web
def test_a_copy_of_a_copy_does_not_chain_into_the_past(site, prose):
    words = prose.line(136).split()
    old, longer, shorter = (" ".join(words[:count]) for count in (136, 117, 100))
    site.run(rows("old", [old]), snapshot="1")
    assert site.run(rows("new", [longer, shorter]), REMOVE, "2").kept == {"new1"}


def test_the_earlier_snapshots_boilerplate_makes_no_match(site, prose):
    masthead = prose.page(20)
    site.run(rows("old", [f"{masthead}\n{prose.line(30)}" for _ in range(12)]), snapshot="1")
    result = site.run(rows("new", [f"{masthead}\n{prose.line(30)}"]), REMOVE, "2")
    assert (result.kept, result.links) == ({"new0"}, set())


def test_removal_across_snapshots_respects_sources_and_their_rules(site, prose):
    text = prose.line(100)
    site.run(rows("old", [text], source="a"), snapshot="1")
    records = rows("same", [text.upper()], source="a") + rows("other", [text], source="b")
    result = site.run(records, REMOVE, "2")
    assert (result.kept, result.links) == ({"other0"}, {("other0", "old0", "1", "same_text")})
    assert site.run(records, REMOVE | {"scope.cross_source": "remove"}, "2").kept == set()
    assert site.run(records, REMOVE | {"scope.cross_source": "remove", "normalize.case": "keep"}, "2").kept == {"same0"}


@pytest.mark.web
def test_the_settled_result_is_the_same_in_any_order(tmp_path, prose):
    manual, item = prose.line(100), prose.line(100)
    months = {
        "1": rows("a", [manual, f"{item} x"]),
        "2": rows("b", [f"{manual} x", f"{item} y"]),
        "3": rows("c", [item], split="test") + rows("d", [manual]),
    }
    outcomes = []
    for number, order in enumerate(list(permutations(months))[::2]):
        site = Site(tmp_path / str(number), WEB)
        for name in order:
            site.run(months[name], REMOVE, name)
        settle(site)
        outcomes.append({name: (site[name].decisions, site[name].report["run_id"]) for name in months})
        assert [site[name].kept for name in months] == [{"a0"}, set(), {"c0"}]
    assert outcomes[1:] == outcomes[:-1]


def test_new_evaluation_records_make_other_snapshots_stale_until_they_are_rerun(site):
    first = site.run(rows("train", ["a", "b"]), snapshot="1")
    site.run(rows("test", ["a"], split="test"), snapshot="2")
    assert (first.kept, made_stale(site.output, "2")) == ({"train0", "train1"}, ["1"])
    assert recheck(first.path)["snapshot_is_current"].blocks
    with pytest.raises(DedupError, match="Stale"):
        copy_counts(site.output.root)
    settle(site)
    assert first.table("leaks").select("train_id", "eval_snapshot", "eval_id").rows() == [("train0", "2", "test0")]
    assert not any(verdict.blocks for verdict in recheck(first.path).values())


def test_a_rerun_that_keeps_the_same_records_makes_nothing_stale(site):
    for name in "12":
        site.run(rows("r", ["a"]), snapshot=name)
    site.run(rows("r", ["a"]), {"near.threshold": 0.9}, "1")
    assert made_stale(site.output, "1") == []


def test_copy_counts_add_up_through_links_and_removals(site):
    site.run(rows("a", ["x", "x", "y"]), snapshot="1")
    site.run(rows("b", ["x", "x", "x", "z"]), snapshot="2")
    site.run(rows("c", ["x", "z", "z"]), REMOVE, "3")
    assert copy_counts(site.output.root).rows() == [
        ("1", "a0", 2, 6, True),
        ("1", "a2", 1, 1, True),
        ("2", "b0", 3, 3, False),
        ("2", "b3", 1, 3, True),
    ]
