import numpy as np
import pytest

from dedup_assets.runtime.workers import Workers
from dedup_assets.semantic import neighbours
from dedup_assets.semantic.vectors import unit


def vectors_with_copies(count, seed):
    random = np.random.default_rng(seed)
    topics = random.normal(size=(40, 32))[random.integers(40, size=count // 2)]
    originals = unit(topics + random.normal(size=topics.shape))
    copies = originals + random.normal(size=topics.shape) * random.uniform(0.02, 0.1, (len(topics), 1))
    return random.permutation(unit(np.concatenate([originals, copies])))


def proposed(vectors, scopes, threshold):
    rows, leads = np.arange(len(vectors)), np.ones(len(vectors), np.bool_)
    found = neighbours.earlier_neighbours(vectors, rows, scopes, leads, threshold, 16, Workers())
    return {pair for each in found for pair in zip(each.rows.tolist(), each.partners.tolist(), strict=True)}


def exact(vectors, scopes, threshold):
    close = np.tril((vectors @ vectors.T >= threshold) & (scopes == scopes[:, None]), -1)
    return set(map(tuple, np.argwhere(close).tolist()))


@pytest.mark.parametrize("seed", range(4))
def test_small_scopes_are_searched_exactly_whatever_the_blocks(seed, monkeypatch):
    monkeypatch.setattr(neighbours, "BLOCK", 37)
    vectors, scopes = vectors_with_copies(600, seed), np.sort(np.random.default_rng(seed).geometric(0.5, 600))
    assert exact(vectors, scopes, 0.898) >= proposed(vectors, scopes, 0.9) >= exact(vectors, scopes, 0.9) != set()


def test_partitions_find_nearly_every_pair_without_probing_them_all():
    vectors, scopes = vectors_with_copies(10_000, 0), np.zeros(10_000, np.int8)
    true = exact(vectors, scopes, 0.9)
    assert len(proposed(vectors, scopes, 0.9) & true) >= 0.99 * len(true) > 2000
    index = neighbours.new_index(vectors, np.arange(10_000), 0.9)
    assert index.nprobe < index.nlist / 3
