"""Clustering as tasks. Each takes whole connected parts of the graph of records and buckets."""

import ctypes
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from dedup_assets.kernels import leaders as kernels
from dedup_assets.kernels.buckets import FRINGE
from dedup_assets.kernels.jit import Flags, Numbers, Scores
from dedup_assets.kernels.leaders import Clusters, Graph, Pairing
from dedup_assets.kernels.overlap import Test
from dedup_assets.matching.buckets import Buckets, occurring
from dedup_assets.matching.collection import Collection
from dedup_assets.matching.index import gathered
from dedup_assets.runtime.workers import Workers, batches, slices

TASK_UNITS = 1 << 21
_UNITS_PER_NODE = 256  # what a node costs, however short it is
_UNITS_PER_WORD = 30  # of a sketch at most, times the threshold: a low one takes more bits to rule a pair out
_TASKS_PER_BLOCK = 4
_SUBTASKS_PER_THREAD = 4
_CALLBACK = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_int64, ctypes.c_int64)

PairFilter = Callable[[int, int], bool]


class ClusterTask(NamedTuple):
    """Nodes with their buckets and their numbers of units. Outsiders come first, and each part is in rank order."""

    rules: Pairing
    graph: Graph
    sizes: Numbers


class Assignments(NamedTuple):
    """Each node's leader, or -1."""

    leaders: Numbers
    similarities: Scores
    refused: Flags
    capped: int


def graph_of(buckets: Buckets, count: int, workers: Workers) -> tuple[Graph, Numbers]:
    """Return the buckets of each of `count` nodes, and the nodes that have any."""
    offsets = np.zeros(count + 2, np.int64)
    edges = np.empty(len(buckets.members), np.uint32)
    kernels.invert_buckets(buckets.members, buckets.sizes, offsets, edges)
    nodes = np.flatnonzero(offsets[1:-1] > offsets[:-2])
    return Graph(workers.spill_if_large(offsets), workers.spill_if_large(edges), buckets.first_crowded), nodes


def subgraph(graph: Graph, nodes: Numbers, workers: Workers) -> Graph:
    """Return the graph of some nodes, which are numbered anew. The buckets keep their numbers."""
    starts, ends = graph.offsets[nodes], graph.offsets[nodes + 1]
    offsets = np.cumulative_sum(ends - starts, include_initial=True)
    return Graph(offsets, gathered(graph.edges, starts, ends, workers), graph.first_crowded)


def independent_tasks(graph: Graph, nodes: Numbers, records: Numbers, sizes: Numbers, outsiders: int) -> list[Numbers]:
    """Deal the rows of `nodes` into tasks. Parts whose records are stored close together share one."""
    parts = _parts(graph, nodes, _unseen(graph))
    by_record = (records[parts] << 1 | (parts < outsiders)).astype(np.uint64)
    rows = np.sort(by_record << np.uint64(32) | np.arange(len(nodes), dtype=np.uint64)).astype(np.uint32)
    firsts = np.flatnonzero(np.diff(parts[rows], prepend=-1))
    weights = np.add.reduceat(sizes[rows] + _UNITS_PER_NODE, firsts)
    bounds = np.append(firsts, len(rows))
    tasks = (rows[bounds[own.start] : bounds[own.stop]].astype(np.int64) for own in batches(weights, TASK_UNITS))
    return [np.concatenate([own[own < outsiders], own[own >= outsiders]]) for own in tasks]


def run_task(
    own: Collection, others: Collection, test: Test, passes: PairFilter | None, workers: Workers, task: ClusterTask
) -> Assignments:
    """Join nodes to their leaders. A large task goes in blocks, and threads share each by the block's own parts."""
    rules, graph, sizes = task
    errors = []

    def answer(record: int, leader: int) -> bool:
        try:
            return bool(passes and passes(record, leader))
        except BaseException as error:  # it cannot pass through the kernel
            errors.append(error)
            return True

    callback = _CALLBACK(answer)
    if passes:
        rules = rules._replace(pair_filter=ctypes.cast(callback, ctypes.c_void_p).value or 0)
    graph = _renumbered(graph, workers)
    edge_counts = np.zeros((int(graph.edges.max()) | FRINGE) + 1, np.int64)
    for rows in slices(len(graph.edges)):
        np.add.at(edge_counts, graph.edges[rows], 1)
    lengths = 1 << np.frexp(sizes // max(round(_UNITS_PER_WORD * test.threshold), 4))[1]
    words = np.cumulative_sum(lengths, dtype=np.int64, include_initial=True)
    clusters = Clusters(  # in memory: scattered writes to a mapped file cost a page fault each
        leaders=np.full(len(sizes), -1),
        similarities=np.empty(len(sizes)),
        refused=np.zeros(len(sizes), np.bool_),
        capped=np.zeros(len(sizes), np.bool_),
        sizes=np.empty((len(sizes), 3), np.int64),
        bounds=np.column_stack([edge_counts.cumsum() - edge_counts] * 2),
        bucket_leaders=np.empty(len(graph.edges), np.uint32),
        sketches=np.zeros(words[-1], np.uint64),
        sketch_offsets=words,
    )
    join = partial(kernels.join_leaders, own.texts, others.texts, graph, rules, test, int(sizes.max()), clusters)
    blocks = batches(sizes + _UNITS_PER_NODE, _TASKS_PER_BLOCK * TASK_UNITS)
    unseen = _unseen(graph)
    for rows in blocks:
        block = np.arange(rows.start, rows.stop)
        if len(blocks) > 1 and workers.threads > 1:
            workers.run(join, _subtasks(block, _parts(graph, block, unseen), sizes[rows], workers.threads))
        else:
            join(block)
        if errors:
            raise errors[0]
    return Assignments(clusters.leaders, clusters.similarities, clusters.refused, int(clusters.capped.sum()))


def _renumbered(graph: Graph, workers: Workers) -> Graph:
    """Number a task's buckets from 0, in their order. If it has a large share of all, that takes no sort."""
    edges = graph.edges
    count = int(edges.max()) // 2 + 1
    if count > 8 * len(edges):
        buckets, own = np.unique(edges >> 1, return_inverse=True)
        edges = (own << 1 | edges & FRINGE).astype(np.uint32)
        return Graph(graph.offsets, edges, int(buckets.searchsorted(graph.first_crowded)))
    present = occurring(edges, count)
    runs = slices(len(edges))
    numbers = present.cumsum(dtype=np.uint32) - 1
    edges = workers.joined((numbers[edges[rows] >> 1] << 1 | edges[rows] & FRINGE for rows in runs), np.uint32)
    return Graph(graph.offsets, edges, int(present[: graph.first_crowded].sum()))


def _unseen(graph: Graph) -> Numbers:
    return np.full(int(graph.edges.max(initial=0)) // 2 + 1, -1)


def _parts(graph: Graph, nodes: Numbers, unseen: Numbers) -> Numbers:
    parts = np.empty(len(nodes), np.int64)
    kernels.independent_parts(graph, nodes, unseen, parts)
    return parts


def _subtasks(block: Numbers, parts: Numbers, sizes: Numbers, threads: int) -> list[Numbers]:
    """Deal whole parts into a few subtasks of equal work for each thread, the heaviest part first."""
    count = threads * _SUBTASKS_PER_THREAD
    weights = np.bincount(parts, sizes).astype(np.int64)
    heaviest = (-weights).argsort()
    subtask_of = np.empty(len(weights), np.int64)
    subtask_of[heaviest] = (np.cumsum(weights[heaviest]) - weights[heaviest]) * count // (weights.sum() + 1)
    subtasks = subtask_of[parts]
    return [block[subtasks == subtask] for subtask in np.unique(subtasks)]
