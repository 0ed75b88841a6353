import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from dedup_assets.kernels.simhash import block_keys
from dedup_assets.kernels.tokens import mix
from dedup_assets.matching import simhash
from dedup_assets.runtime.workers import Workers
from dedup_assets_tests.kernels.test_shingles import hashed
from dedup_assets_tests.support import collect, numbers


@given(st.lists(st.sampled_from("abcdefgh"), min_size=2, max_size=80))
def test_each_bit_is_a_majority_vote(words):
    collection = collect([" ".join(words)])
    hashes = [int(mix(np.uint64(shingle + 1))) for shingle in set(hashed(collection, simhash.WIDTH).tolist())]
    expected = sum(1 << bit for bit in range(64) if 2 * sum(each >> bit & 1 for each in hashes) > len(hashes))
    assert int(simhash.SimHashes.build(collection, numbers([0]), Workers()).hashes[0]) == expected


@given(st.integers(0, 2**64 - 1), st.sets(st.integers(0, 63), max_size=3))
def test_hashes_within_three_bits_share_a_table(value, flipped):
    keys = np.empty((10, 2), np.uint64)
    block_keys(np.array([value, value ^ sum(1 << bit for bit in flipped)], np.uint64), simhash._MASKS, keys)
    assert (keys[:, 0] == keys[:, 1]).any()
