import numpy as np
import pytest
from datasketch import MinHash
from hypothesis import given
from hypothesis import strategies as st

from dedup_assets.kernels.shingles import band_keys, hash_shingles
from dedup_assets.matching.minhash import SEED, signatures
from dedup_assets_tests.support import collect, numbers, units_of


def hashed(collection, width):
    out = np.empty(collection.sizes[0] + 1, np.uint32)
    return out[: hash_shingles(units_of(collection, 0), width, out)]


@given(st.lists(st.sampled_from("abc"), max_size=60), st.integers(1, 7), st.sampled_from([" ", "\n"]))
def test_shingles_are_equal_exactly_where_their_words_are(words, width, gap):
    runs = [tuple(words[start : start + width]) for start in range(len(words) - width + 1)]
    hashes = hashed(collect([gap.join(words)]), width).tolist()
    assert len(set(zip(runs, hashes, strict=True))) == len(set(runs)) == len(set(hashes))


@pytest.mark.parametrize("words", [5, 6, 13, 300, 2052, 2053, 7000])
@pytest.mark.parametrize("permutations", [1, 112, 126, 200])
def test_signatures_equal_datasketch_bit_for_bit(prose, words, permutations):
    collection, theirs = collect([prose.line(words)]), MinHash(permutations, seed=SEED, hashfunc=int)
    theirs.update_batch(hashed(collection, 5).tolist())
    assert (
        signatures(collection, numbers([0]), 5, permutations)[0, :permutations].tolist() == theirs.hashvalues.tolist()
    )


@given(st.lists(st.lists(st.integers(0, 1), min_size=6, max_size=6), min_size=1, max_size=20))
def test_band_keys_are_equal_exactly_where_the_rows_are(values):
    keys = np.empty((2, len(values)), np.uint64)
    band_keys(np.array(values, np.uint32), 3, keys)
    bands = [(band, *row[3 * band : 3 * band + 3]) for band in range(2) for row in values]
    assert (
        len(set(zip(bands, keys.ravel().tolist(), strict=True))) == len(set(bands)) == len(set(keys.ravel().tolist()))
    )
