import pytest

from dedup_assets_tests import reference
from dedup_assets_tests.matching.test_clustering import drifting_texts
from dedup_assets_tests.support import rows


def fates(result):
    return {
        name: (row["removed_by"], row["canonical_id"], row["relationship"], row["copy_count"])
        for name, row in result.decisions.items()
    }


@pytest.mark.web
def test_decisions_equal_brute_force_in_any_order(site, prose):
    records = rows("r", drifting_texts("whole", 200)[0])
    ranked = sorted(records, key=lambda record: (-len(record["text"]), record["id"]))
    firsts = list({record["text"]: record for record in reversed(ranked)}.values())
    firsts.sort(key=ranked.index)
    members = reference.cluster([reference.shingles(record["text"].split()) for record in firsts], 0.7)
    canonical = {record["text"]: firsts[members.get(place, [place])[0]]["id"] for place, record in enumerate(firsts)}
    for threads in (1, 3):
        prose.shuffle(records)
        decisions = site.run(
            records,
            {
                "near": {"threshold": 0.7, "bands": 64, "rows": 1, "min_tokens": 5},
                "resources.threads": threads,
                "boilerplate.action": "off",
            },
        ).decisions
        assert {name: row["canonical_id"] for name, row in decisions.items()} == {
            record["id"]: canonical[record["text"]] for record in records
        }


@pytest.mark.web
def test_an_exact_copy_of_a_near_copy_names_the_kept_record(site, prose):
    text = prose.line(100)
    result = site.run(rows("r", [text, text.upper(), f"{text} more"]))
    assert fates(result) == {
        "r0": ("near", "r2", "near_copy", 0),
        "r1": ("exact", "r2", "near_copy", 0),
        "r2": (None, "r2", None, 3),
    }
    assert result.decisions["r1"]["similarity"] == 96 / 97
    assert result.decisions["r2"]["keep_rule"] == "longest"


def test_ties_go_to_the_smallest_id_by_its_type(site):
    assert site.run([{"id": number, "text": "same"} for number in (10, 9)]).kept == {"9"}
    result = site.run([{"id": number, "text": "same"} for number in ("9", "10")])
    assert result.decisions["10"]["keep_rule"] == "smallest id"


def test_short_and_empty_records_are_safe(site, prose):
    short = prose.line(18)
    result = site.run(rows("r", [short, f"{short} x", "", " \n", None, "👍", "👍"]))
    assert result.kept == {"r0", "r1", "r2", "r3", "r4", "r5"}
    assert result.report["empty_records"] == 3


@pytest.mark.web
def test_a_masthead_makes_no_match_but_a_reprinted_story_does(site, prose):
    masthead, story = prose.page(20), prose.page(20)
    records = rows("brief", [f"{masthead}\n{prose.line(30)}" for _ in range(12)]) + rows(
        "reprint", [f"{prose.line(6)}\n{story}" for _ in range(12)]
    )
    result = site.run(records)
    assert len(result.kept) == 13
    assert result.report["boilerplate"]["commonest"] == [{"records": 12, "text": masthead[:300]}]
    assert len(site.run(records, {"boilerplate.action": "off"}).kept) == 2


def test_boilerplate_that_only_one_source_knows_does_not_hide_a_copy(site, prose):
    masthead = prose.page(20)
    pages = rows("page", [f"{masthead}\n{prose.line(60)}" for _ in range(12)], source="site")
    mirror = rows("mirror", [pages[3]["text"].rpartition(" ")[0]], source="mirror")
    assert site.run(pages + mirror).links == {("mirror0", "page3", "default", "near_copy")}


@pytest.mark.web
def test_copies_across_sources_are_linked_removed_or_ignored(site, prose):
    text = prose.line(100)
    records = rows("a", [f"{text} x", "hi"], source="a") + rows("b", [text, "hi"], source="b")
    linked = site.run(records)
    assert linked.links == {("b0", "a0", "default", "near_copy"), ("b1", "a1", "default", "same_text")}
    assert (linked.decisions["b0"]["cluster_id"], linked.decisions["b0"]["family_id"]) == ("b0", "a0")
    assert "another source" in linked.report["notes"][0]
    assert site.run(records, {"scope.cross_source": "remove"}).kept == {"a0", "a1"}
    assert len(site.run(records, {"scope.cross_source": "remove", "sources.a.scope.cross_source": "flag"}).kept) == 4
    assert site.run(records, {"scope.cross_source": "off"}).links == set()


def test_flagged_near_copies_are_clustered_and_stay(site, prose):
    text = prose.line(100)
    result = site.run(rows("r", [f"{text} x", text, text]), {"near.action": "flag"})
    assert fates(result) == {
        "r0": (None, "r0", None, 1),
        "r1": (None, "r0", "near_copy", 2),
        "r2": ("exact", "r1", "same_text", 0),
    }
    assert {row["cluster_id"] for row in result.decisions.values()} == {"r0"}
    assert result.links == {("r1", "r0", "default", "near_copy")}


@pytest.mark.web
def test_each_source_follows_its_own_rule(site, prose):
    text = prose.line(100)
    noisy = " ".join(word[:-1] + "_" if place % 4 == 0 else word for place, word in enumerate(text.split()))
    records = [
        record
        for source in ("plain", "cased", "scans")
        for record in rows(source, [text, text.upper(), noisy], source=source)
    ]
    settings = {
        "sources": {
            "cased": {"normalize": {"case": "keep"}},
            "scans": {"near": {"shingle": "char_5gram", "threshold": 0.5}},
        }
    }
    result = site.run(records, settings)
    assert {each["source"]: each["output_records"] for each in result.report["sources"]} == {
        "plain": 2,
        "cased": 3,
        "scans": 1,
    }


@pytest.mark.parametrize(
    ("texts", "said"), [(["a", "b"], "match only exactly"), (["", ""], "no text"), (["a"] * 20, "Nearly everything")]
)
def test_the_report_says_why_nothing_or_nearly_everything_went(site, texts, said):
    assert said in site.run(rows("r", texts)).report["notes"][0]
