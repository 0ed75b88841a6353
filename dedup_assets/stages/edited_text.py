"""What is cut out of kept text on request: leaks, boilerplate, and all but the first copy of each passage."""

import re
from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from dedup_assets.corpus.stored_index import FIXED_VIEW
from dedup_assets.engine.context import StageContext, as_rows
from dedup_assets.errors import DedupError
from dedup_assets.kernels.jit import Flags, Numbers
from dedup_assets.matching.passages import describe, united
from dedup_assets.stages.repeated_passages import searches
from dedup_assets.stages.sources import view_of
from dedup_assets.store.records import Shard
from dedup_assets.store.stage_files import Facts

_SCHEMA = pa.schema(dict.fromkeys(["record", "start_character", "end_character"], pa.uint32()))
_NO_SPANS = np.empty((0, 3), np.int64)
_LONGEST_WORD = 40
_REST_OF_LINE = re.compile(r"[^\r\n]*")
_REST_OF_WORD, _WORD_CHARACTER, _SPACE = re.compile(r"\S*"), re.compile(r"\w"), re.compile(r"\s*")


def build(step: StageContext) -> Facts:
    """Decide the cuts, once every removal is known."""
    stripping = step.sources.where(lambda rules: rules.boilerplate.action == "remove")
    cutting = step.sources.where(lambda rules: rules.passages.action == "remove")
    cuts = as_rows(step.db.run("kept_leak_cuts"))
    if stripping.any() or cutting.any():
        if not step.records.editable:
            raise DedupError(
                "Boilerplate and passages can be removed only from one column of plain text. Set their action to flag."
            )
        training = step.kept & ~step.flags("is_evaluation")
        kept, editable = step.in_rank_order(training), training & ~step.flags("is_protected")
        blocks = united(_NO_SPANS, *_boilerplate(step, editable & stripping))
        repeats = _repeats(step, kept, editable & cutting, blocks) if cutting.any() else []
        cuts = np.concatenate([cuts, blocks, *repeats])
    cuts = _between_words(step, united(cuts))
    step.db.save("edited_text", pa.table(list(cuts.T), schema=_SCHEMA))
    return {"edited_records": len(np.unique(cuts[:, 0])), "edited_characters": int((cuts[:, 2] - cuts[:, 1]).sum())}


def edited_rows(table: pa.Table, shard: Shard, own: Numbers) -> pa.Table:
    """Make a shard's cuts, which are sorted rows of row, start and end."""
    if not len(own):
        return table
    column = table[shard.text[0]]
    texts = column.cast(pa.large_string()).to_pylist()
    for row, start, end in reversed(own.tolist()):
        texts[row] = texts[row][:start] + texts[row][end:]
    return table.set_column(
        table.column_names.index(shard.text[0]), shard.text[0], pa.array(texts, pa.large_string()).cast(column.type)
    )


def _boilerplate(step: StageContext, chosen: Flags) -> Iterator[Numbers]:
    """A record that is nothing but boilerplate stays whole: it may be the original that the others quote."""
    for group in step.sources.grouped(view_of):
        view = view_of(group.rules)
        marks, sizes = step.marks(view), step.collection(view).sizes
        marks = marks[(chosen & group.members)[marks[:, 0]] & (marks[:, 2] - marks[:, 1] < sizes[marks[:, 0]])]
        blocks, read = np.column_stack([marks[:, 0], step.characters_of(view, marks)]), step.reader(group.rules)
        for row, (record, start, end) in enumerate(blocks.tolist()):
            # Bullets and rules on a block's first and last line go with it.
            text = read(record).text
            line_start, line_end = text.rfind("\n", 0, start) + 1, _end_of(_REST_OF_LINE, text, end)
            blocks[row, 1] = start if _WORD_CHARACTER.search(text, line_start, start) else line_start
            blocks[row, 2] = end if _WORD_CHARACTER.search(text, end, line_end) else line_end
        yield blocks


def _repeats(step: StageContext, kept: Numbers, chosen: Flags, blocks: Numbers) -> Iterator[Numbers]:
    """A repeat is cut only if its text, punctuation too, is that of its first copy, and that copy stays."""
    for windows in searches(step, kept):
        found = windows.repeats()
        found = found[
            chosen[found[:, 0]] & (describe(windows.scoped.collection, found, step.workers)[0] >= windows.layout.window)
        ]
        both = np.concatenate([found[:, :3], found[:, 3:]])
        own, first = np.split(np.column_stack([both[:, 0], step.characters_of(FIXED_VIEW, both)]), 2)
        confirmed = ~_touches(first, blocks) | _touches(own, blocks)
        for group in step.sources.grouped(lambda rules: rules.normalize.case):
            read = step.reader(group.rules)
            for row in np.flatnonzero(confirmed & group.members[own[:, 0]]):
                one, other = (read(record).excerpt(start, end).words for record, start, end in (own[row], first[row]))
                confirmed[row] = one == other
        yield own[confirmed]


def _touches(spans: Numbers, blocks: Numbers) -> Flags:
    before = (blocks[:, 0] << 32 | blocks[:, 1]).searchsorted(spans[:, 0] << 32 | spans[:, 2])
    touching: Flags = np.append(0, blocks[:, 0] << 32 | blocks[:, 2])[before] > spans[:, 0] << 32 | spans[:, 1]
    return touching


def _between_words(step: StageContext, cuts: Numbers) -> Numbers:
    """Move each end of a cut to white space: outwards over punctuation, or inwards rather than split a word."""
    read = step.reader(step.settings)
    for row, (record, start, end) in enumerate(cuts.tolist()):
        text = read(record).text
        start -= _to_space(text[max(start - _LONGEST_WORD, 0) : start][::-1], text[start : start + _LONGEST_WORD])
        end += _to_space(text[end : end + _LONGEST_WORD], text[max(end - _LONGEST_WORD, 0) : end][::-1])
        end += start > 0 and text[start - 1] == text[end : end + 1] and text[end] in "。！？，、"
        # One stretch of white space goes with it.
        before, after = len(text[:start].rstrip()), _end_of(_SPACE, text, end)
        at_edge = after == len(text) or ("\n" not in text[before:start] and "\n" in text[end:after] and before > 0)
        cuts[row, 1:] = (before, end) if at_edge else (start, after if before < start or not start else end)
    return united(cuts[cuts[:, 2] > cuts[:, 1]])


def _to_space(outside: str, inside: str) -> int:
    """Return how far outwards an end moves. In a script without spaces it stays."""
    out, back = _end_of(_REST_OF_WORD, outside, 0), _end_of(_REST_OF_WORD, inside, 0)
    if not _WORD_CHARACTER.search(outside[:out]):
        return out
    return -back if back < _LONGEST_WORD else 0


def _end_of(pattern: re.Pattern[str], text: str, start: int) -> int:
    found = pattern.match(text, start)
    return found.end() if found else start
