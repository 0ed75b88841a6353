import numpy as np
import pytest

from dedup_assets.kernels import overlap
from dedup_assets.matching import buckets, cluster_tasks, clustering, copies
from dedup_assets.matching.bands import Scheme
from dedup_assets.matching.buckets import ScopedRecords, own_buckets
from dedup_assets.matching.minhash import index_bands, signatures
from dedup_assets.runtime.workers import Workers
from dedup_assets_tests import reference
from dedup_assets_tests.support import Prose, collect, numbers

# So many bands of one row that no pair near a threshold is missed: brute force then needs no signatures.
SURE = Scheme(width=3, bands=64, rows=1, min_tokens=1)


def drifting_texts(seed, count=150):
    """Families of texts, each an edit of some earlier one, so that similarities are of every size."""
    prose, texts = Prose(seed), []
    for _ in range(count):
        words = (
            list(prose.choice(texts)) if texts and prose.random() < 0.9 else prose.line(prose.randint(20, 70)).split()
        )
        for _ in range(prose.randint(0, 2)):
            start = prose.randrange(len(words))
            words[start : start + prose.randint(0, 2)] = prose.line(prose.randint(1, 3)).split()
        texts.append(words)
    prose.shuffle(texts)
    return [" ".join(words) for words in texts], [reference.shingles(words, 3) for words in texts]


def as_dict(found):
    return dict(
        zip(found.records.tolist(), zip(found.partners.tolist(), found.similarities.tolist(), strict=True), strict=True)
    )


def clustered(collection, scopes, scheme, threshold, threads=1):
    scoped, test, workers = (
        ScopedRecords(collection, numbers(range(len(collection))), scopes),
        overlap.Test(scheme.width, threshold, 0),
        Workers(threads),
    )
    found = own_buckets(scoped, index_bands(collection, scoped.records, scheme, workers), test, workers)
    return clustering.cluster(scoped, found, test, workers)


@pytest.fixture(params=[1, 8, 10**6], ids=["all by prefix", "mixed", "all by bands"])
def any_crowding(request, monkeypatch):
    monkeypatch.setattr(buckets, "CROWDED", request.param)


@pytest.mark.usefixtures("any_crowding")
@pytest.mark.parametrize("threshold", [0.4, 0.7, 0.8, 0.9, 1.0])
@pytest.mark.parametrize("seed", range(4))
def test_clusters_equal_brute_force(seed, threshold):
    texts, sets = drifting_texts(seed)
    scopes = np.arange(len(texts)) % (1 + seed % 2)
    expected = reference.cluster(sets, threshold, lambda earlier, later: scopes[earlier] == scopes[later])
    assert expected
    assert as_dict(clustered(collect(texts), scopes, SURE, threshold)) == expected


def test_with_few_bands_only_pairs_that_share_one_are_joined():
    texts, sets = drifting_texts("bands")
    collection = collect(texts)
    rows = signatures(collection, numbers(range(len(texts))), 3, 16)[:, :16].reshape(-1, 2, 8)
    expected = reference.cluster(sets, 0.7, lambda earlier, later: (rows[earlier] == rows[later]).all(axis=1).any())
    assert expected != reference.cluster(sets, 0.7)
    assert as_dict(clustered(collection, np.zeros(len(texts), np.int64), Scheme(3, 2, 8, 1), 0.7)) == expected


@pytest.mark.parametrize(("threads", "block"), [(1, 300), (2, 3000), (5, 20_000)])
def test_threads_and_block_sizes_do_not_change_the_result(monkeypatch, threads, block):
    monkeypatch.setattr(cluster_tasks, "TASK_UNITS", block)
    texts, sets = drifting_texts("blocks", 400)
    assert as_dict(clustered(collect(texts), np.zeros(400, np.int64), SURE, 0.8, threads)) == reference.cluster(
        sets, 0.8
    )


@pytest.mark.usefixtures("any_crowding")
def test_copies_in_another_collection_equal_brute_force():
    texts, sets = drifting_texts("outside")
    mine, theirs = (
        ScopedRecords.unscoped(collect(texts[:90]), numbers(range(90))),
        ScopedRecords.unscoped(collect(texts[90:]), numbers(range(60))),
    )
    indexes = [index_bands(scoped.collection, scoped.records, SURE, Workers()) for scoped in (mine, theirs)]
    found = clustering.near_copies(mine, indexes[0], theirs, indexes[1], overlap.Test(3, 0.75, 0), Workers(2))
    best = {
        record: max((reference.jaccard(sets[record], other), -place) for place, other in enumerate(sets[90:]))
        for record in range(90)
    }
    assert as_dict(found) == {record: (-place, score) for record, (score, place) in best.items() if score >= 0.75}
    same = as_dict(copies.exact_copies(mine, theirs, Workers(2)))
    assert same == {
        record: (texts[90:].index(text), 1.0) for record, text in enumerate(texts[:90]) if text in texts[90:]
    }


def test_links_go_to_the_best_earlier_record_of_another_side():
    texts, sets = drifting_texts("links")
    scoped, sides, test = (
        ScopedRecords.unscoped(collect(texts), numbers(range(150))),
        np.arange(150) % 3,
        overlap.Test(3, 0.8, 0),
    )
    found = own_buckets(scoped, index_bands(scoped.collection, scoped.records, SURE, Workers()), test, Workers())
    scored = {
        own: [(reference.jaccard(sets[own], sets[other]), -other) for other in range(own) if sides[other] != sides[own]]
        for own in range(1, 150)
    }
    expected = {own: (-max(each)[1], max(each)[0]) for own, each in scored.items() if max(each)[0] >= 0.8}
    assert as_dict(clustering.link(scoped, sides, found, test, Workers())) == expected


def test_the_search_is_capped_among_look_alikes_and_says_so(prose, monkeypatch):
    monkeypatch.setattr(clustering, "MAX_TESTS", 3)
    fields = [[prose.line(6) for _ in range(3)] for _ in range(8)]
    texts = [" ".join(map(prose.choice, fields)) for _ in range(600)]
    found = clustered(collect(texts), np.zeros(600, np.int64), SURE, 0.8)
    assert found.capped
    assert all(
        reference.similarity(texts[own], texts[leader], 3) == score >= 0.8
        for own, (leader, score) in as_dict(found).items()
    )
