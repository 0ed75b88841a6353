"""Clustering around leaders: in rank order, each node joins the most similar earlier leader that passes, or leads."""

from typing import NamedTuple

import numpy as np

from dedup_assets.kernels.buckets import FRINGE
from dedup_assets.kernels.jit import Flags, Hashes, Keys, Numbers, Scores, kernel
from dedup_assets.kernels.overlap import Size, Test, load, new_bench, verify
from dedup_assets.kernels.shingles import Texts
from dedup_assets.kernels.vectors import set_bits

SIMHASH_BITS = 3
_RECENT = 4096  # slots in the memo that spares testing a leader once for every bucket it shares


class Graph(NamedTuple):
    """Node n is in the buckets `seats[offsets[n] : offsets[n + 1]]`, smallest first. A seat is bucket * 2 + FRINGE."""

    offsets: Numbers
    seats: Hashes
    first_crowded: int  # buckets from here on come from the prefix filter, and tests in them are capped


class Roles(NamedTuple):
    """Who may pair with whom. Nodes under `outsiders` belong to another collection of texts: they alone lead."""

    records: Numbers
    scopes: Numbers  # a pair has the same scope
    sides: Numbers  # and different sides
    simhashes: Keys  # and, unless this is empty, hashes that differ in SIMHASH_BITS at most
    outsiders: int
    everyone_leads: bool
    max_tests: int


class Clusters(NamedTuple):
    """The growing result. Each bucket chains its leaders, newest first, through `heads` and `chain`."""

    leaders: Numbers
    similarities: Scores
    capped: Flags
    sizes: Numbers
    heads: Numbers
    chain: Numbers


@kernel
def seat_nodes(members: Hashes, sizes: Numbers, offsets: Numbers, seats: Hashes) -> None:
    """Turn the members of each bucket into the buckets of each node.

    `offsets` starts as zeros, two more than the nodes.
    """
    for member in members:
        offsets[(member >> 1) + 2] += 1
    for node in range(1, len(offsets)):
        offsets[node] += offsets[node - 1]
    place = 0
    for bucket in range(len(sizes)):
        for member in members[place : place + sizes[bucket]]:
            seats[offsets[(member >> 1) + 1]] = bucket << 1 | member & FRINGE
            offsets[(member >> 1) + 1] += 1
        place += sizes[bucket]


@kernel
def independent_parts(graph: Graph, nodes: Numbers, last_seen: Numbers, parts: Numbers) -> None:
    """Label a block's nodes so that no bucket has nodes of two labels: threads can then take a label each.

    `last_seen` starts as -1 for every bucket, and is left so.
    """
    for row in range(len(nodes)):
        parts[row] = row
        for seat in graph.seats[graph.offsets[nodes[row]] : graph.offsets[nodes[row] + 1]]:
            other, last_seen[seat >> 1] = last_seen[seat >> 1], row
            while other >= 0 and other != row:
                above, parts[other] = parts[other], row
                other = above if above != other else -1
    for row in range(len(nodes) - 1, -1, -1):
        parts[row] = parts[parts[row]]
        for seat in graph.seats[graph.offsets[nodes[row]] : graph.offsets[nodes[row] + 1]]:
            last_seen[seat >> 1] = -1


@kernel
def join_leaders(
    texts: Texts, others: Texts, graph: Graph, roles: Roles, nodes: Numbers, test: Test, longest: int, out: Clusters
) -> None:
    """Settle `nodes` in order. Leaders are records of `others`, which is `texts` itself unless there are outsiders."""
    bench = new_bench(longest)
    recent = np.empty(_RECENT, np.int64)
    for i in range(_RECENT):
        recent[i] = -1
    for node in nodes:
        record = roles.records[node]
        size = load(others if node < roles.outsiders else texts, record, test.width, bench.slots, bench.shingles)
        out.sizes[node, 0], out.sizes[node, 1], out.sizes[node, 2] = size
        best, floor, tests, crowded_tests = -1, test.threshold, 0, 0
        for place in range(graph.offsets[node], graph.offsets[node + 1] if node >= roles.outsiders else 0):
            bucket, on_fringe = graph.seats[place] >> 1, graph.seats[place] & FRINGE
            for side in range(2 - on_fringe):
                link = out.heads[2 * bucket + side]
                while link >= 0 and not out.capped[node]:
                    leader, link = out.chain[link, 0], out.chain[link, 1]
                    if recent[leader % _RECENT] == node << 32 | leader:
                        continue
                    recent[leader % _RECENT] = node << 32 | leader
                    if roles.scopes[leader] != roles.scopes[node] or roles.sides[leader] == roles.sides[node]:
                        continue
                    if (
                        len(roles.simhashes)
                        and set_bits(roles.simhashes[leader] ^ roles.simhashes[node]) > SIMHASH_BITS
                    ):
                        continue
                    crowded_tests += bucket >= graph.first_crowded
                    if crowded_tests > roles.max_tests:
                        out.capped[node] = True
                        break
                    tests += 1
                    other = Size(out.sizes[leader, 0], out.sizes[leader, 1], out.sizes[leader, 2])
                    similarity = verify(
                        texts, record, size, tests, others, roles.records[leader], other, test, floor, bench
                    )
                    if similarity >= 0 and (best < 0 or similarity > floor or leader < best):
                        best, floor = leader, similarity
        if best >= 0:
            out.leaders[node], out.similarities[node] = best, floor
        if node < roles.outsiders or (roles.outsiders == 0 and (best < 0 or roles.everyone_leads)):
            for place in range(graph.offsets[node], graph.offsets[node + 1]):
                out.chain[place, 0], out.chain[place, 1] = node, out.heads[graph.seats[place]]
                out.heads[graph.seats[place]] = place
