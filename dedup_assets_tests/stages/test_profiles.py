import textwrap
from collections import Counter

import pytest

from dedup_assets_tests.support import rows


def test_drafting_keeps_three_of_each_template_and_extraction_every_letter(site, prose):
    bodies = {kind: prose.page(10) for kind in "ab"}
    records = [
        record
        for kind, body in bodies.items()
        for record in rows(kind, [f"Dear {prose.line(2)}\n{body}\nClaim {n}" for n in range(30)])
    ]
    assert Counter(name[0] for name in site.run(records, {"profile": "drafting"}).kept) == {"a": 3, "b": 3}
    assert len(site.run([*records, records[0] | {"id": "resent"}], {"profile": "extraction"}).kept) == 60


def reply(text, to):
    return f"{text}\n\n" + textwrap.indent(textwrap.fill(to.replace("> ", ""), 60), "> ")


def test_email_keeps_every_branch_sender_and_attachment(site, prose):
    question, report, other = prose.page(3), prose.page(3), prose.page(3)
    answer = reply("Yes", question)
    mails = {
        "question": ("a", question, []),
        "yes": ("b", answer, []),
        "thanks": ("a", reply("Thanks", answer), []),
        "thumb": ("c", reply("👍", question), []),
        "resent": ("c", reply("👍", question), []),
        "other thumb": ("d", reply("👍", question), []),
        "with file": ("a", report, ["q1.pdf"]),
        "with another": ("a", report, ["q2.pdf"]),
        "about file": ("b", reply("Read it", report), []),
        "one of two": ("a", other, []),
        "two of two": ("b", other, []),
        "to either": ("c", reply("Agreed", other), []),
    }
    records = [
        {"id": name, "From": sender, "text": text, "attachments": files}
        for name, (sender, text, files) in mails.items()
    ]
    assert set(mails) - site.run(records, {"profile": "email"}).kept == {"question", "yes", "thumb"}


def test_versions_all_stay_and_each_is_linked_to_the_one_before(site, prose):
    words = prose.line(500).split()
    records = [
        {
            "id": f"v{n}",
            "text": " ".join(words[20 * n :][:200]),
            "time": f"202{n}",
            "status": "executed" if n == 1 else "",
        }
        for n in range(8)
    ]
    result = site.run(records, {"profile": "versions"})
    assert result.links == {(f"v{n + 1}", f"v{n}", "default", "near_copy") for n in range(7)}
    assert {row["family_id"] for row in result.decisions.values()} == {"v0"}
    assert site.run(
        records[:4], {"profile": "versions", "near.action": "remove", "keep.rule": "status=executed"}
    ).kept == {"v1"}


def test_news_keeps_the_earliest_and_whatever_says_more(site, prose):
    lines = prose.page(12).splitlines()
    story = "\n".join(lines)
    copies = {
        "wire": story,
        "retitled": story,
        "trimmed": "\n".join(lines[:4]),
        "corrected": prose.changed(story),
        "added": f"{story}\n{prose.line(25)}",
    }
    records = [
        {"id": name, "source": name, "time": f"2024-01-0{day}", "text": f"{prose.line(7)}\n{text}"}
        for day, (name, text) in enumerate(copies.items(), 1)
    ]
    result = site.run(records, {"profile": "news"})
    assert result.kept == {"wire", "corrected", "added"}
    assert {("corrected", "wire"), ("added", "wire")} <= {link[:2] for link in result.links}


FORMS = [
    "On {0} at the residence in {1} Street, {2} {3}, aged {4} years. Relatives and friends are invited to "
    "attend the funeral, which will leave for the cemetery at two in the afternoon. No flowers, by request.",
    "Tax invoice {5}. Goods supplied as ordered, {4} items. Total {6}. Thank you for shopping with us. Goods may be "
    "returned within thirty days with this receipt, provided that they are unused and in their packing.",
]


@pytest.mark.parametrize("form", FORMS, ids=["notices", "receipts"])
def test_ocr_merges_scans_of_one_page_but_not_two_copies_of_one_form(site, prose, form):
    pages = [
        form.format(*prose.line(4).title().split(), *(prose.randint(10**size, 9 * 10**size) for size in (1, 5, 3)))
        for _ in range(25)
    ]
    scans = [
        "".join(prose.choice("1~.") if letter.isalpha() and prose.random() < 0.04 else letter for letter in page)
        for page in pages
    ]
    decisions = site.run(rows("page", pages) + rows("scan", scans), {"profile": "ocr"}).decisions
    removed = {name: row["canonical_id"] for name, row in decisions.items() if not row["kept"]}
    assert removed.items() <= {(f"scan{n}", f"page{n}") for n in range(25)}
    assert len(removed) >= 24  # a scan with a single fault cannot be told from a changed word


def test_code_counts_case_indentation_and_operators(site, prose):
    lines = [f"    {prose.word()} = {prose.word()} + {prose.word()}" for _ in range(60)]
    code = "\n".join(lines)
    variants = [
        f"{code}\n# end",
        code.replace("\n", "\r\n"),
        code.upper(),
        code.replace("    ", ""),
        code.replace("+", "-"),
    ]
    assert site.run(rows("r", variants), {"profile": "code"}).decisions["r0"]["cluster_id"] == "r1"
    assert site["default"].kept == {"r1", "r2", "r3", "r4"}


@pytest.mark.parametrize("written_out", [False, True])
def test_chat_ignores_the_system_prompt_and_links_two_answers(site, prose, written_out):
    system, prompt, answer = prose.line(900), prose.line(30), prose.line(400)
    turns = [(prompt, f"{answer}."), (prompt, answer), (prompt, prose.line(300)), ("Hi", "Hello"), ("Bye", "Hello")]
    dialogues = [list(zip(["system", "user", "assistant"], (system, *pair), strict=True)) for pair in turns]
    if written_out:
        records = rows("r", ["\n".join(f"{role.title()}: {text}" for role, text in each) for each in dialogues])
    else:
        records = [
            {"id": f"r{n}", "messages": [{"role": role, "content": text} for role, text in each]}
            for n, each in enumerate(dialogues)
        ]
    result = site.run(records, {"profile": "chat"})
    assert (result.kept, result.links) == ({"r0", "r2", "r3", "r4"}, {("r2", "r0", "default", "near_copy")})


def test_email_takes_a_quotation_only_from_the_same_thread(site):
    text = "I approve this request, please go ahead."
    records = [{"id": "original", "text": text, "subject": "Laptop"}, {"id": "reply", "text": f"Good.\n> {text}"}]
    for subject, kept in (("RE: Fwd: Laptop", 1), ("Re: Merger", 2)):
        assert len(site.run([records[0], records[1] | {"subject": subject}], {"profile": "email"}).kept) == kept
