"""The one new file that a format takes."""

import pyarrow as pa

from dedup_assets.readers.documents import Document


def line_chunks(source, wanted):
    lines = source.decode(source.data()).splitlines()
    yield lambda: pa.table({"text": lines})


def read_backwards(source):
    yield Document(source.decode(source.data())[::-1])
