import textwrap

import pytest

from dedup_assets import DedupError
from dedup_assets_tests.support import rows

REMOVE = {"containment.action": "remove"}


def texts(result):
    return dict(result.table("kept").select("id", "text").rows())


def test_an_excerpt_is_linked_by_default_and_removed_on_request(site, prose):
    story = prose.line(100)
    records = rows("r", [story, f"{prose.line(900)} {story} {prose.line(1000)}"])
    assert site.run(records).links == {("r0", "r1", "default", "contained")}
    row = site.run(records, REMOVE).decisions["r0"]
    assert (row["removed_by"], row["canonical_id"], row["relationship"], row["similarity"]) == (
        "containment",
        "r1",
        "contained",
        1,
    )


@pytest.mark.web
def test_members_follow_a_removed_leader_only_if_they_pass_against_its_holder(site, prose):
    words, tail = prose.line(200).split(), prose.line(20)
    story, short = " ".join(words), " ".join(words[:180])
    records = rows(
        "r", [story, short, f"{' '.join(words[:179])} {tail}"[: len(story) - 9], f"{story} {prose.line(500)}"]
    )
    records += rows("twin", [records[2]["text"][:-9]])
    decisions = site.run(records, {**REMOVE, "containment.threshold": 0.95}).decisions
    assert {name: row["canonical_id"] for name, row in decisions.items()} == {
        "r0": "r3",
        "r1": "r3",
        "r2": "r2",
        "r3": "r3",
        "twin0": "r2",
    }


@pytest.mark.web
def test_containment_does_not_chain(site, prose):
    words = prose.line(1000).split()
    records = rows("r", [" ".join(words[start:end]) for start, end in ((0, 100), (0, 450), (40, 1000))])
    assert site.run(records, REMOVE).kept == {"r0", "r2"}


def test_containment_never_overrides_an_explicit_rule(site, prose):
    story = prose.line(100)
    records = rows("r", [story], time="2024-01-01") + rows("whole", [f"{story} {prose.line(200)}"], time="2024-01-02")
    assert len(site.run(records, REMOVE | {"keep.rule": "earliest"}).kept) == 2
    assert site.run(records, REMOVE | {"keep.rule": "latest"}).kept == {"whole0"}


@pytest.mark.parametrize("rewrapped", [False, True])
def test_a_disclaimer_makes_no_record_a_copy_or_contained(site, prose, rewrapped):
    disclaimer = prose.line(500)
    bodies = [*(prose.line(40) for _ in range(12)), *(prose.line(9) for _ in range(5)), ""]
    records = rows(
        "r",
        [
            textwrap.fill(f"{body} {disclaimer}", 60 + 3 * place) if rewrapped else f"{body}\n{disclaimer}"
            for place, body in enumerate(bodies)
        ],
    )
    result = site.run(records, REMOVE)
    assert (len(result.kept), result.links) == (len(records), set())


@pytest.mark.web
def test_many_lightly_edited_copies_do_not_turn_their_text_into_boilerplate(site, prose):
    text = prose.page(30, 25)
    assert len(site.run(rows("r", [text.replace(word, "x", 1) for word in prose.sample(text.split(), 40)])).kept) == 1


def test_passages_are_marked_in_original_characters_counted_and_cut_but_for_one(site, prose):
    passage = f"«{prose.line(30)}, ﬁn {prose.line(30)}.»"
    ends = [(f"Ünï 😀 {prose.line(100 + 30 * number)}", prose.line(100)) for number in range(3)]
    records = rows("r", [f"{before} {passage} {after}" for before, after in ends]) + rows(
        "copy", [f"{ends[0][0]} {passage} {ends[0][1]}"]
    )
    result = site.run(records)
    originals = texts(result)
    assert [originals[name][start:end] for name, start, end, _ in result.table("passages").rows()] == [
        passage[1:-2]
    ] * 3
    assert [(each["occurrences"], each["tokens"]) for each in result.report["passages"]["most_repeated"]] == [(3, 61)]
    result = site.run(records, {"passages.action": "remove"})
    assert texts(result) == {"copy0": " ".join(ends[0]), "r1": " ".join(ends[1]), "r2": records[2]["text"]}
    assert (result.report["edited_records"], result.report["edited_characters"]) == (2, 2 * (len(passage) + 1))


def test_the_copy_of_a_passage_that_stays_is_not_in_a_leak(site, prose):
    passage = prose.line(60)
    records = rows("r", [f"{passage} {prose.line(200)}", f"{passage} {prose.line(100)}"])
    assert texts(
        site.run(
            records,
            {"passages.action": "remove", "decontam.overlap": False} | site.against("quiz", [records[0]["text"]]),
        )
    ) == {"r1": records[1]["text"]}


def test_a_passage_with_another_sign_is_not_cut(site, prose):
    first, second = prose.line(30), prose.line(30)
    records = rows("r", [f"{prose.line(100)} {first} {sign}5 {second}" for sign in "-+"])
    assert site.run(records, {"passages.action": "remove"}).report["edited_records"] == 0


def test_boilerplate_is_stripped_but_never_down_to_nothing(site, prose):
    head, foot, bodies = f"* {prose.line(10)} *", f"({prose.line(10)}.)", [prose.page(3) for _ in range(10)]
    result = site.run(
        rows("r", [*(f"{head}\n{body}\n\n{foot}" for body in bodies), head]), {"boilerplate.action": "remove"}
    )
    assert list(texts(result).values()) == [*bodies, head]


@pytest.mark.web
def test_each_of_several_columns_must_match_and_none_is_edited(site, prose):
    prompt, settings = prose.line(300), {"columns.text": ["question", "answer"]}
    pairs = [(f"{prompt} x", "A"), (prompt, "A"), (prompt, "B"), ("a b", "c"), ("a", "b c"), (None, " "), ("", None)]
    records = [
        {"id": number, "question": question, "answer": answer} for number, (question, answer) in enumerate(pairs)
    ]
    assert site.run(records, settings).kept == set("023456")
    with pytest.raises(DedupError, match="one column"):
        site.run(records, settings | {"passages.action": "remove"})


@pytest.mark.web
def test_an_excerpt_of_a_large_cluster_is_linked_to_the_copy_that_stays(site, prose):
    story, rest = prose.line(100), prose.line(900)
    copies = [{"id": f"r{n}", "text": f"{story} {rest} {prose.line(1 + n // 2)}", "turn": n} for n in range(30)]
    result = site.run([*copies, {"id": "excerpt", "text": story}], {"keep.rule": "min:turn"})
    assert result.links == {("excerpt", "r0", "default", "contained")}
