import math

import polars as pl
import pytest

from dedup_assets import DedupError, deduplicate
from dedup_assets.api.recheck import recheck
from dedup_assets.rules.compared_text import ComparedText
from dedup_assets.rules.measures import contradict
from dedup_assets.semantic import neighbours
from dedup_assets.semantic.models import find_model
from dedup_assets.settings import Semantic
from dedup_assets_tests.support import command, rows

FERRY = "The ferry to the island was cancelled on Monday because of the heavy storm."
FERRY_AGAIN = "Because of a severe storm, Monday's island ferry was called off."
RATES = "The central bank left interest rates unchanged at its meeting."
WON = "Leeds beat Hull {} at home on Saturday to go top of the league table."


def calibrated(revision=None, threshold=0.8, **weights):
    confirmation = {"cut": 0.0} | weights
    calibration = {"threshold": threshold, "pairs": 100, "precision": 0.95, "recall": 0.5, "confirmation": confirmation}
    revision = revision or find_model(Semantic()).revision
    return {
        "semantic.action": "remove",
        "semantic.calibration": calibration | {"revision": revision, "max_characters": 5000},
    }


BY_COLUMN = calibrated("the column v", 0.9) | {"semantic.column": "v"}


def at(degrees, name, text, **columns):
    return {
        "id": name,
        "text": text,
        "v": [math.cos(math.radians(degrees)), math.sin(math.radians(degrees))],
        **columns,
    }


def test_a_paraphrase_goes_and_the_report_says_on_what_evidence(site):
    result = site.run(rows("r", [FERRY, FERRY_AGAIN, FERRY_AGAIN.upper(), RATES]), calibrated())
    fates = [(each["removed_by"], each["relationship"], each["canonical_id"]) for each in result.decisions.values()]
    assert fates[1:3] == [("semantic", "paraphrase", "r0"), ("exact", "paraphrase", "r0")]
    assert result.kept == {"r0", "r3"}
    stated = {"model": find_model(Semantic()).pinned, "threshold": 0.8}
    assert result.report["semantic"] == stated | {"calibration_pairs": 100, "precision_at_threshold": 0.95}
    assert all(verdict.passed for verdict in recheck(result.path).values())


@pytest.mark.parametrize(
    "settings", [{"semantic.action": "remove"}, calibrated("another model")], ids=["none", "other"]
)
def test_without_a_calibration_for_this_model_it_only_flags(site, settings):
    result = site.run(rows("r", [FERRY, FERRY_AGAIN, RATES]), settings)
    assert (len(result.kept), result.links) == (3, {("r1", "r0", "default", "paraphrase")})
    assert any("only flagged" in note for note in result.report["notes"])
    assert result.report["semantic"]["calibration_pairs"] is None


def test_another_score_or_a_negation_is_no_copy():
    texts = [WON.format("3-1"), WON.format("2-1"), WON.format("2-2"), FERRY, FERRY.replace("was", "was not")]
    result = deduplicate(pl.DataFrame(rows("r", texts)), calibrated())
    assert (len(result.kept), len(result.links)) == (5, 0)


@pytest.mark.parametrize(
    ("frame", "one", "other"),
    [
        ("The patient was given {} mg before the scan.", "1.5", "5.1"),
        ("Inject {} ml of the vaccine into the upper arm.", "0.5", "5"),
        ("It was {} degrees in Oslo on Monday night.", "-5", "5"),
        ("The hearing is on {} at the county court.", "03/04/2024", "04/03/2024"),
        ("The company reported a loss of 5 {} euros.", "million", "billion"),
        ("We ate at the new place by the old station last night, and I can only say {}", "😡", "😀"),
    ],
)
def test_amounts_are_compared_whole(frame, one, other):
    def differ(*fillings):
        return contradict(*(ComparedText(frame.format(each)).wording for each in fillings))

    assert (differ(one, other), differ(one, one), differ("1,200.00", "1200"), differ("two", "2")) == (1, 0, 0, 0)


def test_texts_that_the_model_cannot_read_match_nothing_and_are_counted():
    texts = ["วันนี้อากาศดีมาก", "รัฐบาลประกาศขึ้นภาษี", FERRY]
    result = deduplicate(pl.DataFrame(rows("r", texts)), calibrated())
    assert len(result.kept) == 3
    assert any("cannot read 2 texts" in note for note in result.report["notes"])


def test_long_texts_are_compared_chunk_by_chunk_and_only_linked_beyond_the_calibration():
    opening, rates, league = (f"{each} " * 32 for each in (FERRY, RATES, WON.format("again")))
    texts = [opening + rates, opening + league, f"{FERRY_AGAIN} " * 70, f"{FERRY} " * 80]
    result = deduplicate(
        pl.DataFrame(rows("r", texts)), calibrated(threshold=0.7) | {"semantic.calibration.max_characters": 4000}
    )
    paraphrases = result.links.filter(pl.col("relationship") == "paraphrase")
    assert (len(result.kept), paraphrases.select("id", "other_id").rows()) == (4, [("r2", "r3")])


def test_the_confirmation_can_refuse_what_the_cosine_proposes():
    frame = pl.DataFrame(rows("r", [FERRY, FERRY_AGAIN, FERRY.replace("heavy", "big")]))
    assert deduplicate(frame, calibrated(cut=0.7, words=1.0)).kept["id"].to_list() == ["r0", "r1"]


def test_boilerplate_is_left_out_of_the_vector(prose):
    masthead = "Sent from the harbour office. This message is confidential and meant for the addressee alone.\n" * 12
    bodies = [
        f"{FERRY} {FERRY}",
        f"{FERRY_AGAIN} {FERRY_AGAIN}",
        f"{RATES} {RATES}",
        *(prose.line(25) for _ in range(10)),
    ]
    frame = pl.DataFrame(rows("r", [masthead + body for body in bodies]))
    removed = deduplicate(frame, calibrated(threshold=0.7)).decisions.filter(~pl.col("kept"))
    assert removed.select("id", "canonical_id").rows() == [("r1", "r0")]


def test_each_column_must_mean_the_same_by_itself():
    question = f"Read this and answer. {RATES} {WON.format('again')} What happened?"
    frame = pl.DataFrame({"q": [question] * 3, "a": [FERRY, FERRY_AGAIN, "The island has a ferry."]})
    assert deduplicate(frame, calibrated() | {"columns.text": ["q", "a"]}).decisions["kept"].to_list() == [1, 0, 1]


def test_a_multilingual_model_links_a_translation_in_another_source():
    german = "Die Fähre zur Insel wurde am Montag wegen des schweren Sturms abgesagt."
    frame = pl.DataFrame(rows("en", [FERRY, RATES], source="en") + rows("de", [german], source="de"))
    settings = {
        "semantic.action": "flag",
        "semantic.model": "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
    }
    assert deduplicate(frame, settings).links.select("id", "other_id").rows() == [("de0", "en0")]


@pytest.mark.parametrize("block", [2, 1024])
def test_nothing_chains(site, block, monkeypatch):
    monkeypatch.setattr(neighbours, "BLOCK", block)
    records = [at(20 * place, f"r{place}", "x" * (20 - place)) for place in range(6)]
    result = site.run(records, BY_COLUMN)
    assert [each["canonical_id"] for each in result.decisions.values()] == ["r0", "r0", "r2", "r2", "r4", "r4"]


@pytest.mark.parametrize(("angle", "kept"), [(10, {"best"}), (40, {"best", "leader"})])
@pytest.mark.web
def test_a_cluster_goes_only_if_each_member_passes_against_the_new_leader(site, prose, angle, kept):
    text = prose.line(200)
    records = [at(0, "best", prose.line(300)), at(15, "leader", f"{text} and more"), at(angle, "member", text)]
    result = site.run(records, BY_COLUMN)
    assert result.kept == kept
    assert result.decisions["member"]["removed_by"] == ("semantic" if kept == {"best"} else "near")


@pytest.mark.parametrize(
    "rule",
    [{"keep.protect": "id=b"}, {"keep.copies": 2}, {"keep.may_lose": "nothing"}, {"scope.max_time_gap": 5}],
    ids=str,
)
def test_rules_that_spare_a_record_spare_a_paraphrase(site, rule):
    records = [at(0, "a", FERRY, time="2024-01-01"), at(5, "b", FERRY_AGAIN, time="2024-02-01")]
    result = site.run(records, BY_COLUMN | rule)
    assert (result.kept, result.links) == ({"a", "b"}, {("b", "a", "default", "paraphrase")})


def test_the_check_scores_the_published_vectors_again(site):
    result = site.run([at(0, "a", FERRY), at(5, "b", FERRY_AGAIN), at(90, "c", RATES)], BY_COLUMN)
    (part,) = (result.path / "decisions").iterdir()
    decisions = pl.read_parquet(part)
    part.unlink()
    decisions.with_columns(pl.col("canonical_id").replace("a", "c")).write_parquet(part)
    assert "fail the test" in recheck(result.path)["removals_are_verified"].finding


@pytest.mark.parametrize(
    ("vectors", "message"),
    [
        ([[1.0, 0], [1.0]], "differ in length"),
        ([[1.0, None], [0, 1]], "NaN"),
        (["a", "b"], "not lists"),
        (None, "needs"),
    ],
)
def test_bad_vectors_are_named(vectors, message):
    frame = pl.DataFrame({"text": ["a", "b"], **({"v": vectors} if vectors else {})}, strict=False)
    with pytest.raises(DedupError, match=message):
        deduplicate(frame, BY_COLUMN)


def test_forgetting_erases_the_cached_vector(site):
    result = site.run(rows("r", [FERRY, FERRY_AGAIN, RATES]), calibrated())
    vector = result.table("vectors")["vectors"][0][0]
    (cache,) = site.output.vectors.iterdir()
    assert vector in cache.read_bytes()
    assert command("forget", site.output.root, "--id", "r0").returncode == 0
    assert vector not in cache.read_bytes()
    assert site["default"].kept == {"r1", "r2"}
