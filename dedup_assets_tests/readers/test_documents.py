import gzip
import os
import re

import pytest

from dedup_assets import DedupError
from dedup_assets.readers import sandbox
from dedup_assets.readers.documents import batch
from dedup_assets.readers.documents.furniture import without_furniture
from dedup_assets.readers.documents.web import html_text
from dedup_assets.recheck import recheck
from dedup_assets_tests.readers import samples
from dedup_assets_tests.readers.samples import save, texts
from dedup_assets_tests.support import command


def one_book(site, prose):
    chapters = [[prose.line(2), prose.line(14), f"café {prose.line(14)}"] for _ in range(3)]
    pages = list(map("\n".join, chapters))
    marked = "".join(f"<h1>{title}</h1><p>{one}<p><b>{two[:3]}</b>{two[3:]}" for title, one, two in chapters)
    nested = "".join(
        f"<s><t>{title}</t><x>{one}</x><x><e>{two[:3]}</e>{two[3:]}</x></s>" for title, one, two in chapters
    )
    for name, content in {
        "a.txt.gz": gzip.compress("\r\n\r\n".join(pages).encode("utf-16")),
        "a.md": "---\ntitle: x\n---\n"
        + "\n".join(f"# {title}\n*{one}*\n\n[{two}](url)" for title, one, two in chapters),
        "a.html": f'<meta charset="iso-8859-1"><title>x</title><nav>Home</nav><script>go()</script>{marked}'.encode(
            "cp1252"
        ),
        "a.xml": f'<!DOCTYPE b SYSTEM "book.dtd"><b><!-- x -->{nested.replace("é", "&eacute;")}</b>',
        "a.pdf": samples.pdf(pages, head="Annual Report 2023", chapters=[1, 2, 3]),
        "a.epub": samples.epub(chapters),
        "a.docx": samples.word(chapters),
        "a.idml": samples.idml(chapters),
        "a.eml": samples.mail(marked, subtype="html", charset="iso-8859-1"),
    }.items():
        save(site, f"in/{name}", content)
    return pages


def test_one_book_in_every_format_is_one_text(site, prose):
    pages = one_book(site, prose)
    result = site.run(site.path / "in")
    assert (result.report["exact_removed"], [text.split() for text in texts(result).values()]) == (
        8,
        [" ".join(pages).split()],
    )


def test_a_record_can_be_a_chapter_or_a_page(site, prose):
    pages = one_book(site, prose)
    result = site.run(
        site.path / "in",
        {"input.unit": "chapter", "input.formats": ["pdf", "epub", "docx", "idml", "markdown", "html"]},
    )
    assert (result.report["input_records"], texts(result)) == (
        18,
        {f"a.docx#chapter={n + 1}": page for n, page in enumerate(pages)},
    )
    assert texts(site.run(site.path / "in/a.pdf", {"input.unit": "page"})) == {
        f"a.pdf#page={n + 1}": page for n, page in enumerate(pages)
    }


def test_furniture_goes_and_figures_that_only_look_like_it_stay():
    pages = [
        f"Ledger {number + 4}\nfirst {letter}\nTotal: {total}"
        for number, (letter, total) in enumerate(zip("abc", (450, 12, 7), strict=True))
    ]
    assert without_furniture(pages) == ["first a\nTotal: 450", "first b\nTotal: 12", "first c\nTotal: 7"]
    broken = ["a well-known dedupli-\ncation is well-\nknown to non-\nEuropeans, con-", "tinued\nOne . . . . . 12"]
    assert without_furniture(broken) == [
        "a well-known deduplication is well-known to non-Europeans, continued",
        "\nOne",
    ]


def test_html_keeps_words_whole_blocks_apart_and_code_as_it_is():
    markup = (
        "<DIV>un<i>broken</i>\n line</DIV>after<table><tr><td>a<td>b</table><pre>if x:\n  go()</pre>c<br>d&nbsp;&lt;"
    )
    assert html_text(markup) == "unbroken line\nafter\na\nb\nif x:\n  go()\nc\nd <"


def test_identical_files_are_named_so_and_files_without_text_match_by_nothing_else(site):
    scans = [samples.pdf(["Scanned with an app"], scan=colour) for colour in ("red", "blue")]
    files = {
        "x/a.pdf": scans[0],
        "x/b.pdf": scans[0],
        "x/c.pdf": scans[1],
        "y/a.pdf": scans[1],
        "x/d.indd": b"\x06\x06",
    }
    for name, content in (files | {"x/e.txt": "text", "x/f.txt": "text", "x/g.txt": "Text"}).items():
        save(site, f"in/{name}", content)
    result = site.run(site.path / "in", {"input.source": "folder"})
    removed = {name: each["relationship"] for name, each in result.decisions.items() if not each["kept"]}
    assert removed == {"x/b.pdf": "same_file", "x/f.txt": "same_file", "x/g.txt": "same_text"}
    assert (result.links, result.report["files_without_text"]) == ({("y/a.pdf", "x/c.pdf", "default", "same_file")}, 5)
    assert all(verdict.passed for verdict in recheck(result.path).values())
    assert command("forget", site.output.root, "--id", "x/a.pdf").returncode == 0
    assert {"x/a.pdf", "x/b.pdf"} & result.kept == {"x/b.pdf"}


def test_a_mailbox_gives_its_messages_and_attachments_keep_them_apart(site):
    body = "See attached.\nFrom now on, mail me.\n>From here too."
    messages = [samples.mail(body, each, Subject="Grüße") for each in (b"one", b"two", b"one")]
    result = site.run(save(site, "in.mbox", samples.mailbox(*messages)))
    assert texts(result) == dict.fromkeys(["in.mbox#1", "in.mbox#2"], body.replace(">", ""))
    assert result.table("kept").select("from", "subject", "date").row(0) == (
        "a@example.org",
        "Grüße",
        "2024-01-15T10:00:00+01:00",
    )
    path = save(site, "in.mbox", samples.mailbox(messages[0], messages[1][:-40], b"Subject: x\n\ncaf\xe9\n"))
    with pytest.raises(DedupError, match=r"in\.mbox, line \d+: the message is cut short"):
        site.run(path)
    assert site.run(path, {"input.on_error": "skip"}).report["rejected_records"] == 2


@pytest.mark.parametrize("name", ["a.warc", "a.warc.wet.gz"])
def test_a_crawl_gives_the_pages_that_were_fetched(site, name):
    pages = [
        ("200 OK", "text/html; charset=windows-1251", "<p>Привет</p>".encode("cp1251")),
        ("404 Not Found", "text/html", b"<p>gone</p>"),
        ("200 OK", "image/png", b"\x89PNG"),
        (None, "text/plain", b"converted"),
    ]
    result = site.run(save(site, name, content := samples.warc(pages, gzip=name.endswith("gz"))))
    assert result.table("kept").select("text", "url").rows() == [
        ("Привет", "https://example.org/0"),
        ("converted", "https://example.org/3"),
    ]
    with pytest.raises(DedupError, match=name):
        site.run(save(site, name, content[:-8]))


LAUGHS = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(10))
BAD = {
    "locked.pdf": (samples.pdf(["secret"], password="word"), "password"),
    "cut.pdf": (samples.pdf(["text"] * 3)[:-200], "no whole PDF"),
    "cut.docx": (samples.word([["a"]])[:-200], "no whole docx"),
    "drm.epub": (
        samples.epub([["a"]], **{"META-INF/encryption.xml": '<e><CipherReference URI="book/part%209.xhtml"/></e>'}),
        "DRM",
    ),
    "empty.epub": (samples.zipped({"a": "b"}), "lacks"),
    "latin.txt": (b"one\ncaf\xe9", "line 2: it is not valid utf-8"),
    "latin.html": (b"<p>caf\xe9", "not valid utf-8"),
    "wide.txt": ("no mark".encode("utf-16-le"), "NUL"),
    "cut.xml": ("<a>\n<b>text", "line 2: not valid XML"),
    "laughs.xml": (f'<!DOCTYPE a [<!ENTITY e0 "ha">{LAUGHS}]><a>&e10;</a>', "amplification"),
    "outside.xml": ('<!DOCTYPE a [<!ENTITY x SYSTEM "good.txt">]><a>&x;</a>', "not valid XML"),
    "deep.xml": ("<a>" * 5000 + "</a>" * 5000, "depth"),
    "bomb.txt.gz": (gzip.compress(b" " * 2**24) * 17, "which is the limit"),
    "text.mbox": ("no mail", "no mailbox"),
}


def test_bad_documents_are_set_aside_with_their_reasons_or_stop_the_run(site):
    for name, (content, _) in (BAD | {"good.txt": ("good", "")}).items():
        save(site, f"in/{name}", content)
    result = site.run(site.path / "in", {"input.on_error": "skip"})
    reasons = dict(result.table("rejected").select("file", "reason").rows())
    assert (result.kept, {name: reasons[name] for name in BAD if BAD[name][1] not in reasons[name]}) == (
        {"good.txt"},
        {},
    )
    with pytest.raises(DedupError, match=r"locked\.pdf: it is locked"):
        site.run(site.path / "in/locked.pdf")


def dying(copies, options, target):
    """Stands in for the parsers, in the sandbox."""
    sandbox.LEAST_SECONDS = 0.2
    for each in copies:
        sandbox.allow_time(0)
        if each.names == ["crash.txt"]:
            os.abort()
        if each.names == ["greedy.txt"]:
            bytearray(sandbox.MOST_MEMORY)
        if each.names == ["slow.txt"]:
            re.match("(a+)+b", "a" * 60)
    sandbox.LEAST_SECONDS = 20
    sandbox.allow_time(0)
    return batch.read_documents(copies, options, target)


def test_a_parser_that_crashes_or_passes_its_limits_costs_only_its_file(site, monkeypatch):
    monkeypatch.setattr("dedup_assets.readers.ingest.read_documents", dying)
    for name in ("a", "crash", "greedy", "slow"):
        save(site, f"in/{name}.txt", name)
    result = site.run(site.path / "in", {"input.on_error": "skip"})
    assert (result.kept, result.table("rejected")["file"].to_list()) == (
        {"a.txt"},
        ["crash.txt", "greedy.txt", "slow.txt"],
    )
