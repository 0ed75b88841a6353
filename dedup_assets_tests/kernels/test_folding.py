import hashlib
import sys
import unicodedata
from itertools import pairwise

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dedup_assets.text.tokens import fold_texts, prepare
from dedup_assets.text.view import View
from dedup_assets_tests import reference

TRICKY = (
    "aAeEz09 \t\r\n.-\x00\x1cßİǅﬃ²½™Å\u212b\u0301\u0323\u0308\u0345ᾳΣς\u00a0\u00ad\u200b\u2028"
    "¨\ufdfaｶﾞか\u3099각\u1100\u1161\u11a8\u09c7\u09be\u0f73ำ中😀"
)
PIECES = st.one_of(
    st.text(TRICKY, max_size=8), st.text(st.characters(codec="utf-8"), max_size=3), st.text("aB c\n", max_size=200)
)
TEXTS = st.lists(st.lists(PIECES, max_size=5).map("".join), min_size=1, max_size=5)


def assert_like_the_reference(texts, fold=True, collapse=True):
    prepared = prepare(pa.array(texts), View(fold, collapse))
    for text, digest, length in zip(texts, prepared.digests, prepared.characters, strict=True):
        expected = reference.normalize(text, fold, collapse)
        assert bytes(digest) == hashlib.sha256(expected.encode()).digest(), ascii(text)
        assert length == (len(expected) if expected.strip() else 0)


@given(TEXTS, st.booleans(), st.booleans())
def test_digests_are_sha256_of_the_normalised_text(texts, fold, collapse):
    assert_like_the_reference(texts, fold, collapse)


def test_every_character_is_normalised_like_the_reference():
    assigned = [
        each for each in map(chr, range(sys.maxunicode + 1)) if unicodedata.category(each) not in ("Cs", "Cn", "Co")
    ]
    assert_like_the_reference([f"e{each}" for each in assigned])


def test_every_composed_character_equals_its_parts():
    composed = [each for each in map(chr, range(0x20000)) if not unicodedata.is_normalized("NFD", each)]
    parts = [unicodedata.normalize("NFD", each) for each in composed]
    assert (prepare(pa.array(composed), View()).digests == prepare(pa.array(parts), View()).digests).all()


@pytest.mark.parametrize(
    ("left", "right"), [("2³", "23"), ("H₂O", "H2O"), ("1½", "11⁄2"), ("-40.5", "405"), ("C++", "C#")]
)
def test_figures_and_signs_tell_texts_apart(left, right):
    digests = prepare(pa.array([left, right]), View()).digests
    assert bytes(digests[0]) != bytes(digests[1])


def test_a_record_larger_than_the_working_space_is_handled():
    assert_like_the_reference(["x", "Ünï  code\r\n" * 300_000, "\ufdfa" * 1000])


@given(
    st.lists(
        st.text("Жжя Йи\u0306e\u0301.\n 中文，あ゙가\u1100\u1161ẞİ\u00a0😀x1", min_size=20, max_size=80),
        min_size=1,
        max_size=4,
    ),
    st.booleans(),
    st.booleans(),
)
def test_the_quick_way_through_other_scripts_equals_the_traced_one(texts, fold_case, collapse):
    def folded(trace):
        found = fold_texts(pa.array(texts), View(fold_case, collapse), trace)
        spans = [slice(start, end - 1) for start, end in pairwise(found.starts)]
        return (
            [(bytes(found.text[own]), bytes(found.kinds[own])) for own in spans],
            list(found.characters),
            list(found.unsettled),
        )

    assert folded(trace=False) == folded(trace=True)
