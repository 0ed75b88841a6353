import json

import polars as pl
import pytest

from dedup_assets import DedupError, Lookup
from dedup_assets_tests import reference
from dedup_assets_tests.support import command, rows, write_lines


@pytest.mark.parametrize("method", ["minhash", "simhash"])
def test_arrivals_get_verified_matches_in_every_snapshot(site, prose, method):
    texts = [prose.line(5000) for _ in range(4)]
    site.run(rows("old", [*texts, "hi"]), snapshot="1")
    site.run(rows("new", ["HI"]), {"scope.cross_snapshot": "remove"}, "2")
    arrival = prose.changed(texts[2])
    found = Lookup(site.output.root).find(pl.DataFrame(rows("q", [prose.line(5000), arrival, "hi", ""])), method)
    assert found.rows() == [
        ("q1", "old2", "1", reference.similarity(arrival, texts[2]), "near_copy", True),
        ("q2", "old4", "1", 1, "same_text", True),
        ("q2", "new0", "2", 1, "same_text", False),
    ]


def test_the_threshold_is_the_snapshots_own_unless_one_is_given(site, prose):
    text = prose.line(200)
    site.run(rows("old", [text]), {"near.threshold": 0.99})
    lookup, arrival = Lookup(site.output.root), prose.changed(text)
    assert (len(lookup.find(arrival)), len(lookup.find(arrival, threshold=0.9))) == (0, 1)


def test_an_open_lookup_follows_new_results(site):
    site.run(rows("old", ["a"]))
    lookup = Lookup(site.output.root)
    assert lookup.find(["a", "b"])["other_id"].to_list() == ["old0"]
    site.run(rows("new", ["b"]))
    assert lookup.find(["a", "b"]).select("id", "other_id").rows() == [("1", "new0")]


def test_the_command_prints_json_lines_and_reads_the_stored_columns(site):
    site.run([{"key": "old", "body": "a"}], {"columns.text": "body", "columns.id": "key"})
    done = command("lookup", site.output.root, write_lines(site.path / "new.jsonl", [{"key": "q", "body": "A"}]))
    assert (
        json.loads(done.stdout).items()
        >= {"id": "q", "other_id": "old", "other_snapshot": "default", "similarity": 1}.items()
    )


def test_a_folder_without_results_is_refused(tmp_path):
    with pytest.raises(DedupError, match="no published snapshot"):
        Lookup(tmp_path)
