import re
import unicodedata

import numpy as np
import pyarrow as pa
from hypothesis import given
from hypothesis import strategies as st

from dedup_assets.kernels.tokens import FLAG_BITS, LINE_START
from dedup_assets.text.spans import locate
from dedup_assets.text.view import View
from dedup_assets_tests import reference
from dedup_assets_tests.support import collect, units_of

WORDS = ["a", "Ab", "7", "é", "e\u0301", "ß", "किताब", "中", "ไทย", "x" * 8, "y" * 17, "z" * 70, "ﬃ", "😀", "\u00ad"]
GAPS = [" ", "  ", "\n", "\r\n", ", ", "\n> ", "-" * 70]
TEXT = st.lists(st.sampled_from(WORDS + GAPS), max_size=40).map("".join)


@given(st.lists(TEXT, min_size=1, max_size=4))
def test_units_are_equal_exactly_where_tokens_are(texts):
    collection = collect(texts)
    words = [word for text in texts for word in reference.tokens(text)]
    hashes = [unit >> FLAG_BITS for record in range(len(texts)) for unit in units_of(collection, record)]
    assert len(set(zip(words, hashes, strict=True))) == len(set(words)) == len(set(hashes))


@given(TEXT)
def test_the_first_token_of_each_line_is_flagged(text):
    expected = [place == 0 for line in text.splitlines() for place in range(len(reference.tokens(line)))]
    assert [bool(unit & LINE_START) for unit in units_of(collect([text]), 0)] == expected


@given(st.lists(TEXT, min_size=1, max_size=3))
def test_spans_give_each_token_in_the_original_text(texts):
    tokens = [
        (number, place, word) for number, text in enumerate(texts) for place, word in enumerate(reference.tokens(text))
    ]
    spans = np.array([(number, place, place + 1) for number, place, _ in tokens], np.int64).reshape(-1, 3)
    for (number, _, word), (start, end) in zip(tokens, locate(pa.array(texts), View(), spans), strict=True):
        found = reference.tokens(texts[number][start:end])
        assert found == [word] or (word in found and reference.is_unspaced(word[0]))


@given(
    st.lists(st.sampled_from(["a", "B_1", "é", "+", "==", "(", "→", " ", "    ", "\t", "\n"]), max_size=30).map("".join)
)
def test_code_has_a_token_for_each_name_operator_and_indentation(text):
    words, view = re.findall(r"^[ \t]+|\w+|\S", text, re.MULTILINE), View(False, False, "code")
    hashes = list(units_of(collect([text], view), 0) >> FLAG_BITS)
    assert len(set(zip(words, hashes, strict=True))) == len(set(words)) == len(set(hashes))


@given(TEXT)
def test_character_units_follow_the_normalised_characters(text):
    collection, characters = collect([text], View(unit="char")), reference.normalize(text)
    hashes = list(units_of(collection, 0) >> FLAG_BITS)
    assert len(set(zip(characters, hashes, strict=True))) == len(set(characters)) == len(set(hashes))
    assert collection.tokens[0] == collect([text]).tokens[0]


def test_two_characters_without_spaces_count_as_one_token():
    collection = collect(["中文字符", "one two 中文", unicodedata.normalize("NFD", "한국어 문장")])
    assert collection.sizes.tolist() == [4, 4, 2]
    assert collection.tokens.tolist() == [2, 3, 2]
