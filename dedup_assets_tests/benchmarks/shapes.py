"""Made-up corpora, each of one shape. A fifth of the records are copies of others, exact or nearly so."""

from dataclasses import dataclass

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc

LATIN, RUSSIAN = "abcdefghiklmnoprstuvw", "абвгдежзиклмнопрстуфхцчшыэюя"
HAN = "".join(map(chr, range(0x4E00, 0x5E00)))
_VOCABULARY, _FILES = 50_000, 8


@dataclass
class Writer:
    """Words follow Zipf's law, and about every twelfth ends a line."""

    letters: str = LATIN
    word_length: int = 9
    space: str = " "

    def __post_init__(self):
        self.random = np.random.default_rng(1)
        letters, lengths = list(self.letters), self.random.integers(1, self.word_length, _VOCABULARY) + 1
        spelled = np.array(letters)[self.random.integers(0, len(letters), (_VOCABULARY, self.word_length))]
        words = ["".join(row[:length]) for row, length in zip(spelled, lengths, strict=True)]
        self.words = pa.array(
            [word + (self.space if place % 12 != 11 else ".\n") for place, word in enumerate(words)], pa.large_string()
        )

    def draw(self, *shape):
        return (_VOCABULARY ** self.random.random(shape)).astype(np.int32) - 1

    def spell(self, rows, lengths=None):
        lengths = np.full(len(rows), rows.shape[1]) if lengths is None else lengths
        used = rows[np.arange(rows.shape[1]) < lengths[:, None]]
        lists = pa.LargeListArray.from_arrays(np.cumulative_sum(lengths, include_initial=True), self.words.take(used))
        return pl.Series(pc.binary_join(lists, pa.scalar("", pa.large_string())))

    def texts(self, count, words):
        rows, lengths = self.draw(count, words), self.random.integers(words // 3, words, count) + 1
        copies = np.arange(count - max(count // 5, 1), count)
        originals, edited = self.random.integers(0, copies[0], len(copies)), copies[::2]
        rows[copies], lengths[copies] = rows[originals], lengths[originals]
        rows[edited, self.random.integers(0, lengths[edited])] = self.draw(len(edited))
        return self.spell(rows, lengths).shuffle(1)


def pages(count):
    """Pages of a few hundred words. Half have one of twenty footers."""
    writer = Writer()
    footers = pl.concat([writer.spell(writer.draw(20, 60)), pl.Series([""] * 20)])
    texts = writer.texts(count, 900)
    days = pl.Series(writer.random.integers(19_000, 20_000, count)).cast(pl.Date)
    return pl.DataFrame({"text": texts + "\n" + footers.gather(texts.str.head(20).hash() % 40), "time": days})


def sources(count):
    writer = Writer()
    texts = writer.texts(count, 120)
    return pl.DataFrame({"text": texts, "source": "site" + (texts.str.head(20).hash() % 10_000).cast(pl.String)})


def one_cluster(count):
    writer = Writer()
    rows = np.tile(writer.draw(200), (count, 1))
    rows[np.arange(count), writer.random.integers(0, 200, count)] = writer.draw(count)
    return pl.DataFrame({"text": writer.spell(rows)})


def templates(count):
    """One form with ten fields, each filled from a list of six."""
    writer = Writer()
    form, lists = np.tile(writer.draw(10, 14), (count, 1, 1)), writer.draw(10, 6, 3)
    form[:, :, :3] = lists[np.arange(10), writer.random.integers(0, 6, (count, 10))]
    return pl.DataFrame({"text": writer.spell(form.reshape(count, -1))})


def plain(words, **style):
    return lambda count: pl.DataFrame({"text": Writer(**style).texts(count, words)})


# By name: what makes it, and the records of the small and the large size.
SHAPES = {
    "pages": (pages, 5_000, 100_000),
    "short": (plain(40), 100_000, 3_000_000),
    "long": (plain(10_000_000), 2, 6),
    "chinese": (plain(900, letters=HAN, word_length=3, space=""), 5_000, 100_000),
    "russian": (plain(900, letters=RUSSIAN), 5_000, 100_000),
    "sources": (sources, 50_000, 500_000),
    "files": (plain(150), 10_000, 100_000),
    "cluster": (one_cluster, 25_000, 250_000),
    "templates": (templates, 20_000, 200_000),
}


def write(shape, count, folder):
    """Write a corpus as Parquet, and return it."""
    frame = SHAPES[shape][0](count).with_columns(id=pl.format("r{}", pl.int_range(pl.len())))
    folder.mkdir(parents=True)
    for place, part in enumerate(frame.iter_slices(-(-count // _FILES))):
        rows = max(len(part) * 8_000_000 // part.estimated_size(), 1)
        part.write_parquet(folder / f"{place}.parquet", row_group_size=int(rows))
    return frame
