"""What printing adds to a text: running heads, page numbers and line-end hyphens."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import pairwise

_DEPTH = 3  # lines at the top, and at the bottom, that can be furniture
_FEWEST_PAGES = 3
_NUMBER = re.compile(r"(?<![\w.,])\d{1,5}(?![\w]|[.,]\d)")
_ONLY_A_NUMBER = re.compile(
    r"\W*(?:(?:page|seite|página|pagina|p)\W*)?(\d{1,5})(?:\W*(?:of|von|de|di|sur|/)\W*\d+)?\W*", re.I
)
_OF_ALL = re.compile(r"\s*(?:of|von|de|di|sur|/)\s*(\d+)\b", re.I)
_SERIAL_LABEL = re.compile(r"(?:\b(?:n[or°º]|nro|num|number|nummer|n[uú]m[eé]ro)|[#№])[\s.:]*$", re.I)
_PAGE_LABEL = re.compile(r"\b(?:page|pg|seiten?|p[aá]gina|p)\W*$", re.I)
_FIGURE = re.compile(r"\d")
_ROMAN = re.compile(r"(?<!\S)(?=[ivxl])l?x{0,3}(?:ix|iv|v?i{0,3})$")
_LEADER = re.compile(r"(?<![. ]) *(?:\. ?){4,} *(?:\d+|[ivxl]+) *$", re.M)  # dots and a page number, in the contents
_CHAPTER_ENTRY = re.compile(r"^((?:\d+|[A-Z])\.? .*\S) \d+$", re.M)
_FEWEST_ENTRIES = 5
_NOTE_MARK = re.compile(r"^[\d⁰¹²³⁴-⁹]{1,3}(?=([^\W\d_⁰¹²³⁴-⁹][^\W\d_]|\w ))", re.M)
_BROKEN_WORD = re.compile(r"(?<=[^\W\d_])([-‐\u00ad\x02\ufffe])[ \t]*\n?(\f?)(?<=[\n\f\x02\ufffe])[ \t]*([^\W\d_]+)")
_COMPOUND = re.compile(r"[^\W\d_]+(?:-[^\W\d_]+)+")
_WORD = re.compile(r"[^\W\d_]+")


def without_furniture(pages: Sequence[str], keep_edges: bool = False) -> list[str]:
    """Strip the pages from their edges inwards. A line goes if it recurs there, apart from the page's number.

    One with another figure, such as an account or a date, may be all that tells two documents apart. It stays once.
    """
    lines = [_NOTE_MARK.sub(_apart, _without_leaders(page)).strip().splitlines() for page in pages]
    figured: dict[str, tuple[int, int]] = {}
    for edge in () if keep_edges else (0, -1):
        for _ in range(_DEPTH):
            outermost = {place: own[edge].strip() for place, own in enumerate(lines) if len(own) > 1}
            for place, rest in sorted(_furniture(outermost, len(pages))):
                if _FIGURE.search(rest):
                    figured.setdefault(" ".join(rest.split()), (place, edge))
                del lines[place][edge]
                while len(lines[place]) > 1 and not lines[place][edge].strip():
                    del lines[place][edge]
    texts = _joined_words("\f".join(map("\n".join, lines))).split("\f")
    for line, (place, edge) in reversed(figured.items()):
        texts[place] = f"{texts[place]}\n{line}" if edge else f"{line}\n{texts[place]}"
    return texts


def _without_leaders(page: str) -> str:
    """On a page of contents, the entries without dots have their page numbers too."""
    page, entries = _LEADER.subn("", page)
    return _CHAPTER_ENTRY.sub(r"\1", page) if entries >= _FEWEST_ENTRIES else page


def _apart(mark: re.Match[str]) -> str:
    """A footnote's number is set close to its first word."""
    return f"{mark[0]} " if mark[1].istitle() else mark[0]


def _page_numbers(line: str) -> Iterator[re.Match[str]]:
    """Invoices count up as pages do, but their label gives them away. The total in "3 of 3" is none either."""
    total = None
    for number in _NUMBER.finditer(line):
        if total and total.span(1) == number.span() and line.endswith(number[0], 0, total.start()):
            continue
        total = _OF_ALL.match(line, number.end())
        label = _SERIAL_LABEL.search(line, max(number.start() - 20, 0), number.start())
        if not label or _PAGE_LABEL.search(line, max(label.start() - 20, 0), label.start()):
            yield number


def _furniture(lines: dict[int, str], pages: int) -> Iterator[tuple[int, str]]:
    """Yield each page whose line is furniture, and that line without the page's number."""
    least = max(min(_FEWEST_PAGES, pages), 2)
    shifts = {
        place: {int(each[0]) - place: each.span() for each in _page_numbers(line)} for place, line in lines.items()
    }
    counted = Counter(shift for own in shifts.values() for shift in own)
    plain = {}
    numbered = set()
    for place, line in lines.items():
        shift = max(shifts[place], key=counted.__getitem__, default=None)
        alone = _ONLY_A_NUMBER.fullmatch(line) if shifts[place] else None
        plain[place] = _ROMAN.sub("", line)
        if shift is not None and counted[shift] >= least:
            start, end = shifts[place][shift]
            total = _OF_ALL.match(line, end)
            counts_pages = total and (int(total[1]) <= pages + shift or _PAGE_LABEL.search(line, 0, start))
            plain[place] = "" if alone else line[:start] + line[total.end() if total and counts_pages else end :]
            # Where most pages of a book have their number at one end of this line, the rest of it is a section's title.
            if alone or (counted[shift] > max(pages / 2, 3 * _FEWEST_PAGES) and (not start or end == len(line))):
                numbered.add(place)
        elif (alone and int(alone[1]) == place + 1) or (pages > _FEWEST_PAGES and _ROMAN.fullmatch(line)):
            plain[place] = ""
            numbered.add(place)
    recurring = Counter(plain.values())
    # A line that ends three pages of a long book by chance does not do so on pages close together.
    for place, line in plain.items():
        close = any(plain.get(place + step) == line for step in (-2, -1, 1, 2))
        if place in numbered or (recurring[line] >= least and close):
            yield place, line


def _joined_words(text: str) -> str:
    """Rejoin broken words. The hyphen stays before a capital, and where the text mostly has it."""
    lower = text.lower()
    words = Counter(_WORD.findall(lower))
    pairs = Counter(pair for each in _COMPOUND.findall(lower) for pair in pairwise(each.split("-")))

    def joined(found: re.Match[str]) -> str:
        head = _WORD.findall(text[max(found.start() - 40, 0) : found.start()])[-1]
        tail = found[3]
        capital = tail[0].isupper() and not head.isupper()
        stays = capital or pairs[head.lower(), tail.lower()] > words[(head + tail).lower()]
        hyphen = "-" if stays and found[1] != "\u00ad" else ""
        return hyphen + tail + found[2]

    return re.sub("[\x02\ufffe]", "-", _BROKEN_WORD.sub(joined, text))
