"""Clustering around leaders: in rank order, each node joins the most similar earlier leader that passes, or leads."""

from typing import NamedTuple

import numpy as np

from dedup_assets.kernels.buckets import FRINGE
from dedup_assets.kernels.jit import Flags, Hashes, Keys, Numbers, Scores, integer, kernel
from dedup_assets.kernels.overlap import Size, Test, load, new_workspace, verify
from dedup_assets.kernels.shingles import Texts
from dedup_assets.kernels.vectors import call_c, popcount

SIMHASH_BITS = 3
_RECENT = 4096  # slots in the memo that spares testing a leader once for every bucket it shares


class Graph(NamedTuple):
    """Node n is in the buckets `edges[offsets[n] : offsets[n + 1]]`, smallest first. An edge is bucket * 2 + FRINGE."""

    offsets: Numbers
    edges: Hashes
    first_crowded: int  # buckets from here on come from the prefix filter, and tests in them are capped


class Pairing(NamedTuple):
    """Who may pair with whom. Nodes under `outsiders` belong to another collection of texts, and lead."""

    records: Numbers
    ranks: Numbers  # the earlier leads
    scopes: Numbers  # a pair has the same scope
    sides: Numbers  # and different sides
    simhashes: Keys  # and, unless this is empty, hashes that differ in SIMHASH_BITS at most
    days: Scores  # rows of own, first and last day, or empty. The leader's own is within `max_gap` of the other two
    max_gap: float
    outsiders: int
    unmatched_lead: bool  # the other nodes lead if they join nobody
    everyone_leads: bool
    max_tests: int
    pair_filter: int  # the address of a last test on two records, or 0
    shortlist: int  # how many of the most similar leaders it is run on


class Clusters(NamedTuple):
    """The growing result. The leaders with edge e are `bucket_leaders[bounds[e, 0] : bounds[e, 1]]`, oldest first."""

    leaders: Numbers
    similarities: Scores
    refused: Flags  # the leader passed the exact test and failed another: the two are only linked
    capped: Flags
    sizes: Numbers
    bounds: Numbers
    bucket_leaders: Hashes
    # Node n has the words `sketch_offsets[n] : sketch_offsets[n + 1]`, a power of two. They start as zeros.
    sketches: Keys
    sketch_offsets: Numbers


@kernel
def invert_buckets(members: Hashes, sizes: Numbers, offsets: Numbers, edges: Hashes) -> None:
    """Turn each bucket's members into each node's buckets. `offsets` starts as zeros, two more than the nodes."""
    for member in members:
        offsets[(member >> 1) + 2] += 1
    for node in range(1, len(offsets)):
        offsets[node] += offsets[node - 1]
    place = 0
    for bucket in range(len(sizes)):
        for member in members[place : place + sizes[bucket]]:
            edges[offsets[(member >> 1) + 1]] = bucket << 1 | member & FRINGE
            offsets[(member >> 1) + 1] += 1
        place += sizes[bucket]


@kernel
def independent_parts(graph: Graph, nodes: Numbers, last_seen: Numbers, parts: Numbers) -> None:
    """Label nodes so that no bucket has nodes of two labels. A label is the last row that has it.

    `last_seen` starts as -1 for every bucket, and is left so.
    """
    for row in range(len(nodes)):
        parts[row] = row
        for edge in graph.edges[graph.offsets[nodes[row]] : graph.offsets[nodes[row] + 1]]:
            other, last_seen[edge >> 1] = last_seen[edge >> 1], row
            while other >= 0 and other != row:
                above, parts[other] = parts[other], row
                other = above if above != other else -1
    for row in range(len(nodes) - 1, -1, -1):
        parts[row] = parts[parts[row]]
        for edge in graph.edges[graph.offsets[nodes[row]] : graph.offsets[nodes[row] + 1]]:
            last_seen[edge >> 1] = -1


@kernel
def may_pair(rules: Pairing, leader: int, node: int) -> bool:
    """Tell whether two nodes are to be compared at all."""
    if len(rules.simhashes) and popcount(rules.simhashes[leader] ^ rules.simhashes[node]) > SIMHASH_BITS:
        return False
    return bool(rules.scopes[leader] == rules.scopes[node] and rules.sides[leader] != rules.sides[node])


@kernel
def too_late(rules: Pairing, leader: int, node: int) -> bool:
    """Tell whether some copy of a node's text lies too far in time from a leader."""
    days = rules.days
    return len(days) > 0 and max(days[leader, 0] - days[node, 1], days[node, 2] - days[leader, 0]) > rules.max_gap


@kernel
def insert_ranked(leaders: Numbers, scores: Scores, count: int, leader: int, score: float) -> int:
    """Put a leader in its place on a list that has the most similar first, then the earliest. Return the new length."""
    place = count
    while place and (score > scores[place - 1] or (score == scores[place - 1] and leader < leaders[place - 1])):
        if place < len(leaders):
            leaders[place], scores[place] = leaders[place - 1], scores[place - 1]
        place -= 1
    if place < len(leaders):
        leaders[place], scores[place] = leader, score
    return min(count + 1, len(leaders))


@kernel
def least_difference(one: Keys, other: Keys) -> int:
    """Count shingles that only one of two records has, for certain. Each has flipped one bit of its record's sketch."""
    short, long = (one, other) if len(one) <= len(other) else (other, one)
    differing = 0
    if len(short) == len(long):
        for i in range(len(short)):
            differing += popcount(short[i] ^ long[i])
        return differing
    for i in range(len(short)):
        word = short[i]
        for place in range(i, len(long), len(short)):
            word ^= long[np.uint64(place)]
        differing += popcount(word)
    return differing


@kernel
def join_leaders(
    texts: Texts, others: Texts, graph: Graph, rules: Pairing, test: Test, longest: int, out: Clusters, nodes: Numbers
) -> None:
    """Assign `nodes` in order. Leaders are records of `others`, which is `texts` itself unless there are outsiders."""
    work = new_workspace(longest)
    recent = np.empty(_RECENT, np.int64)
    best, scores = np.empty(rules.shortlist, np.int64), np.empty(rules.shortlist, np.float64)
    for i in range(_RECENT):
        recent[i] = -1
    for node in nodes:
        record = rules.records[node]
        size = load(others if node < rules.outsiders else texts, record, test.width, work.slots, work.shingles)
        out.sizes[node, 0], out.sizes[node, 1], out.sizes[node, 2] = size
        sketch = out.sketches[out.sketch_offsets[node] : out.sketch_offsets[node + 1]]
        for shingle in work.shingles[: size.distinct]:
            sketch[np.uint64(shingle >> 6 & len(sketch) - 1)] ^= np.uint64(1) << np.uint64(shingle & 63)
        listed = tests = crowded_tests = integer(0)
        for place in range(graph.offsets[node], graph.offsets[node + 1] if node >= rules.outsiders else 0):
            bucket, on_fringe = graph.edges[place] >> 1, graph.edges[place] & FRINGE
            for side in range(2 - on_fringe):
                oldest, newer = out.bounds[2 * bucket + side, 0], out.bounds[2 * bucket + side, 1]
                while newer > oldest and not out.capped[node]:
                    newer -= 1
                    leader = integer(out.bucket_leaders[np.uint64(newer)])
                    slot = rules.ranks[leader] & _RECENT - 1
                    if recent[slot] == node << 32 | leader:
                        continue
                    recent[slot] = node << 32 | leader
                    late = too_late(rules, leader, node)
                    if not may_pair(rules, leader, node) or (late and out.refused[node]):
                        continue
                    crowded_tests += bucket >= graph.first_crowded
                    if crowded_tests > rules.max_tests:
                        out.capped[node] = True
                        break
                    tests += 1
                    other = Size(out.sizes[leader, 0], out.sizes[leader, 1], out.sizes[leader, 2])
                    floor = scores[listed - 1] if listed == len(best) else test.threshold
                    theirs = out.sketches[out.sketch_offsets[leader] : out.sketch_offsets[leader + 1]]
                    both = size.distinct + other.distinct
                    apart = least_difference(sketch, theirs)
                    if both - apart < (floor - 1e-9) * (both + apart):
                        continue
                    score = verify(texts, record, size, tests, others, rules.records[leader], other, test, floor, work)
                    if score >= 0 and late:
                        out.leaders[node], out.similarities[node], out.refused[node] = leader, score, True
                    elif score >= 0:
                        listed = insert_ranked(best, scores, listed, leader, score)
        chosen = 0
        while (
            chosen < listed
            and rules.pair_filter
            and not call_c(rules.pair_filter, record, rules.records[best[chosen]], 0)
        ):
            chosen += 1
        joined = chosen < listed
        if listed:
            shown = chosen if joined else 0
            out.leaders[node], out.similarities[node], out.refused[node] = best[shown], scores[shown], not joined
        out.capped[node] = not joined and (out.capped[node] or listed == len(best))
        if node < rules.outsiders or rules.everyone_leads or (rules.unmatched_lead and not joined):
            for edge in graph.edges[graph.offsets[node] : graph.offsets[node + 1]]:
                out.bucket_leaders[out.bounds[edge, 1]] = node
                out.bounds[edge, 1] += 1


@kernel
def first_within_gap(groups: Numbers, days: Scores, gaps: Scores, out: Numbers) -> None:
    """For rows sorted by group and rank, find the first earlier leader of the group within the gap, or the row."""
    leaders = np.empty(len(groups), np.int64)
    count = 0
    for row in range(len(groups)):
        if row and groups[row] != groups[row - 1]:
            count = 0
        place = 0
        while place < count and abs(days[leaders[place]] - days[row]) > gaps[row]:
            place += 1
        if place == count:
            leaders[count] = row
            count += 1
        out[row] = leaders[place]
