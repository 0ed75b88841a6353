"""The kinds of difference: named cases, and seeded properties against plain Python."""

import re
import textwrap

import polars as pl
import pyarrow as pa
import pytest

from dedup_assets import deduplicate
from dedup_assets.checks.audit_kinds import Reading
from dedup_assets.rules.pair_rule import PairRule
from dedup_assets.rules.pairs import Pairs
from dedup_assets.runtime.workers import Workers
from dedup_assets.settings import load_settings
from dedup_assets.text.kinds import HARMLESS, names_of
from dedup_assets_tests.support import Prose, rows

BEFORE = "The harbour board met on Monday and went through the accounts for the year, and then heard that "
AFTER = " before it rose for the day and the members went down to look at the new crane."
LEASE = (
    "The tenant {} store nets and fuel in the northern shed, and shall leave a key with the watchman. Rent is payable "
    "within thirty days of the invoice, and late payment carries interest. The yearly rent is {} crowns, in writing."
)
SLIPS = {"northern": "nortbern", "watchman": "watchrnan", "payable": "payab1e", "invoice": "invoicc", "shed": "sbed"}


def kinds(pairs, settings=None, relationship="near_copy"):
    rule = PairRule.of(load_settings(overrides=[settings or {}]), "remove", relationship)
    texts = pa.array([text for pair in pairs for text in pair], pa.large_string())
    return [names_of(each) for each in rule.kinds.name(Pairs.of_texts(texts, Workers())).tolist()]


def scanned(text):
    return re.sub("|".join(SLIPS), lambda word: SLIPS[word[0]], text)


def typeset(text):
    return textwrap.fill(text.replace("'", "’").replace(" - ", " – ").replace("&", "&amp;"), 50, break_on_hyphens=False)


@pytest.mark.parametrize(
    ("own", "theirs", "expected"),
    [
        ("navi-\ngation's log – vol", "navigation's log - vol", ["format"]),
        ("salt &amp; tar", "salt & tar", ["format"]),
        ("yes, indeed", "yes indeed", ["format"]),
        ("中文，字符", "中文\n字符", ["format"]),
        ("approved", "denied", ["words"]),
        ("typical", "atypical", ["words"]),
        ("bear", "hear", ["words"]),
        ("re-sign", "resign", ["words"]),
        ("Ada beat Ben", "Ben beat Ada", ["words"]),
        ("批准", "拒绝", ["words"]),
        ("दिन", "दीन", ["words"]),
        ("it may", "it may not", ["negation"]),
        ("он знает", "он не знает", ["negation"]),
        ("10.5", "105", ["figures"]),
        ("at -40", "at 40", ["figures"]),
        ("100 and 900", "900 and 100", ["figures"]),
        ("x < y", "x >= y", ["symbols"]),
        ("operator==", "operator!=", ["format", "symbols"]),
        ("good 👍", "good 👎", ["symbols"]),
    ],
)
def test_a_change_is_named(own, theirs, expected):
    assert kinds([(BEFORE + own + AFTER, BEFORE + theirs + AFTER)]) == [expected]


def test_only_the_partner_can_have_more_at_an_end():
    assert kinds([(BEFORE, BEFORE + AFTER), (AFTER, BEFORE + AFTER), (BEFORE + AFTER, BEFORE)]) == [
        ["trimmed"],
        ["trimmed"],
        ["words"],
    ]


@pytest.mark.parametrize("settings", [{}, {"profile": "ocr"}])
def test_noise_explains_slips_and_no_changed_fact(settings):
    clean = LEASE.format("may", "5,000")
    others = [LEASE.format(*fields) for fields in (("may", "5,000"), ("may not", "5,000"), ("may", "8,000"))]
    same, negated, dearer = kinds([(scanned(each), clean) for each in others], settings)
    assert (same, "negation" in negated, "figures" in dearer) == (["noise"], True, True)


@pytest.mark.parametrize(
    ("own", "theirs"),
    [("Yes.", "No."), ("(500)", "500"), ("(a + b) * c", "a + (b * c)"), ("at/tide_chart4.5/old", "at/tidechart4.3")],
)
def test_a_change_in_one_place_is_no_noise_even_between_scans(own, theirs):
    assert "noise" not in kinds([(BEFORE + own + AFTER, BEFORE + theirs + AFTER)], {"profile": "ocr"})[0]


STORY = """A storm sank 12 boats in the inner basin on Monday night, the board said.
It was not insured. Repairs begin in May.
The quay stays open."""


@pytest.mark.parametrize(
    ("removed", "held"),
    [
        (f"Storm wrecks fleet\n{STORY}", True),
        (STORY.replace("It was not insured. ", "").replace("\nThe quay stays open.", ""), True),
        (STORY.replace("12", "21"), False),
        (STORY.replace("Monday", "Sunday"), False),
        (STORY.replace("not ", ""), False),
        (f"Storm wrecks 21 boats\n{STORY}", False),
        (f"Storm hits Eastwick\n{STORY}", False),
        (f"Correction: storm story\n{STORY}", False),
        (f"Storm hits harbour\nUpdate: the mayor has resigned.\n{STORY}", False),
        (f"{STORY}\nThe mayor has resigned.", False),
    ],
)
def test_a_story_is_held_but_for_its_heading(removed, held):
    (found,) = kinds([(removed, f"Storm hits harbour\n{STORY}")], {"profile": "news"}, "contained")
    assert ({*found} <= {*HARMLESS, "trimmed", "heading"}) is held


def mixed_text(prose):
    pieces = ["not", "12", "3.5", "<", "+", "it's", "-", "&", "中文", "Жук", ",", "end.", "\n"]
    return " ".join(prose.choice(pieces) if prose.random() < 0.3 else prose.word() for _ in range(prose.randint(1, 80)))


def edited(prose, text):
    words = text.split(" ")
    for _ in range(prose.choice([0, 1, 1, 3])):
        place = prose.randrange(len(words) + 1)
        words[place : place + prose.randint(0, 2)] = mixed_text(prose).split(" ")[: prose.randint(0, 2)]
    return " ".join(words)


@pytest.mark.parametrize("seed", range(3))
def test_the_kinds_agree_with_plain_python_in_any_batch(seed):
    prose = Prose(seed)
    pairs = [(edited(prose, text), text) for text in (mixed_text(prose) for _ in range(1000))]
    found = kinds(pairs)
    assert kinds(pairs[::-1])[::-1] == found
    for (own, theirs), names in zip(pairs, found, strict=True):
        body = "" if "heading" in names else own
        assert Reading(own, body, theirs, contained=False).differs_only_in(names), (own, theirs, names)
        if {*names} <= {*HARMLESS}:
            assert re.findall(r"[\w<+&]", own) == re.findall(r"[\w<+&]", theirs)
    assert {"format", "trimmed", "words", "figures", "negation", "symbols"} <= {name for each in found for name in each}


def test_the_audit_refutes_kinds_that_leave_a_change_out():
    for own, theirs in ("pay 5 now", "pay 9 now"), ("it is approved", "it is denied"):
        for stated in "format", "trimmed", "furniture", "symbols":
            assert not Reading(own, own, theirs, contained=False).differs_only_in([stated])
    assert not Reading("x < y", "x < y", "x > y", contained=False).differs_only_in(["format"])


@pytest.mark.parametrize("seed", range(3))
def test_one_record_stays_for_each_thing_that_is_said(seed):
    prose = Prose(seed)
    forms = [(prose.line(150), prose.line(150)) for _ in range(3)]
    letters = [f"{start} {prose.word()}'s claim - {n} & {end}" for start, end in forms for n in range(90)]
    said = prose.choices(range(len(letters)), k=500)
    texts = [prose.choice([str, str.upper, typeset])(letters[each]) for each in said]
    decisions = deduplicate(pl.DataFrame({"id": range(len(texts)), "text": texts})).decisions
    kept, removed = decisions.filter("kept"), decisions.filter(~pl.col("kept"))
    assert sorted(said[int(name)] for name in kept["id"]) == sorted(set(said))
    assert all(said[int(name)] == said[int(other)] for name, other in removed["id", "canonical_id"].rows())
    assert decisions["cluster_id"].n_unique() == decisions["is_canonical"].sum() == len(forms)
    assert decisions["differences"].is_null().equals(decisions["is_canonical"])


def test_furniture_is_boilerplate_at_the_ends_or_a_small_sites_frame(site, prose):
    header, footer, stock = (prose.line(12) for _ in range(3))
    texts = [prose.page(15) for _ in range(24)]
    framed = [f"{header}\n{text}\n{footer}" for text in texts[:3]]
    footed = [f"{text}\n{stock}" for text in texts[3:13]]
    inside = [text.replace("\n", f"\n{stock}\n", 1) for text in texts[13:23]]
    once = [f"{prose.line(12)}\n{texts[23]}\n{prose.line(12)}"]
    result = site.run(rows("text", texts) + rows("copy", framed + footed + inside + once))
    assert {name: row["differences"] for name, row in result.decisions.items() if not row["kept"]} == {
        f"text{n}": ["furniture"] for n in range(13)
    }


def test_short_texts_are_copies_but_for_the_shapes_of_quotes_and_dashes(site):
    titles = ['The "lost" log - Tom & Ann\'s', "The “lost” log – Tom &amp; Ann’s", "Balance: -40.5", "Balance: 405"]
    assert len(site.run(rows("r", titles)).kept) == 3
    assert len(site.run(rows("r", titles), {"profile": "web"}).kept) == 4


def test_an_earlier_snapshot_takes_only_what_says_the_same(site, prose):
    start, end = prose.line(100), prose.line(100)
    letters = [f"{start} {prose.word()}'s claim {end}" for _ in range(200)]
    settings = {"scope.cross_snapshot": "remove"}
    site.run(rows("old", [*letters[:100], "It's so"]), settings, "1")
    result = site.run(rows("new", [*map(typeset, [*letters, "It's so"])]), settings, "2")
    assert {name: row["canonical_id"] for name, row in result.decisions.items() if not row["kept"]} == {
        f"new{n}": f"old{n}" for n in range(100)
    } | {"new200": "old100"}
    assert all("words" in each for each in result.table("links")["differences"])


def test_a_variant_leaks_by_its_own_text_and_makes_its_template_stock(site, prose):
    template, remark = prose.line(400), prose.line(16)
    records = rows("form", [f"{template} amount {1000 + n}" for n in range(24)]) + rows(
        "leak", [f"{template} {remark}"]
    )
    quiz = site.against("quiz", [f"{prose.line(40)} {template[:130]} {prose.line(40)}", remark])
    assert site.run(records, quiz).kept == {f"form{n}" for n in range(24)}


def test_the_archive_profile_marks_every_copy_and_removes_only_leaks(site, prose):
    text, item = f"{prose.page(10)} it's", prose.line(50)
    records = rows("r", [text, text, typeset(text), text[:-5], item, item])
    result = site.run(records, {"profile": "archive"} | site.against("quiz", [item]))
    assert [(row["kept"], row["is_canonical"], row["differences"]) for row in result.decisions.values()] == [
        (True, True, None),
        (True, False, []),
        (True, False, ["format"]),
        (True, False, ["trimmed"]),
        *[(False, False, None)] * 2,
    ]


def test_news_keeps_a_bulletin_that_is_repeated_a_month_later(site, prose):
    bulletin = prose.page(4)
    records = [{"id": day, "text": bulletin, "date": f"2024-{day}"} for day in ("03-05", "03-06", "04-02")]
    assert site.run(records, {"profile": "news"}).kept == {"03-05", "04-02"}
    assert len(site.run(rows("r", [bulletin] * 2), {"profile": "news"}).kept) == 1


def test_the_report_and_the_explanation_say_what_differs(prose):
    text = prose.line(200)
    result = deduplicate(pl.DataFrame(rows("r", [f"{text} it's 900", f"{text} it’s 900", f"{text} it's 100"])))
    assert result.report["differences"] == {"removed": {"format": 1}, "kept": {"figures": 1}}
    assert "differs in more than keep.may_lose allows.\nDiffers:  in figures" in result.explain("r2")
    assert "Both stay: they differ in figures" in result.explain("r0", "r2")
