"""dedup lookup"""

import json
import tempfile
from pathlib import Path
from typing import Annotated, Literal

from typer import Option

from dedup_assets.cli.options import Inputs, ProjectPath
from dedup_assets.cli.terminal import say

_BATCH_SHARDS = 16
_INHERITED = {"encoding", "read_as", "unit", "quotes", "furniture"}  # of input.*: these decide what a file's text is


def lookup(
    path: ProjectPath,
    inputs: Inputs,
    method: Annotated[Literal["minhash", "simhash"], Option(help="How near copies are found.")] = "minhash",
    threshold: Annotated[float | None, Option(help="The least similarity. By default, each snapshot's own.")] = None,
    assignments: Annotated[
        list[str] | None, Option("--set", metavar="KEY=VALUE", help="columns.text, columns.id or input.*.")
    ] = None,
) -> None:
    """Check records against everything stored. Prints a JSON line for each verified match."""
    from dataclasses import replace

    import numpy as np
    import pyarrow.compute as pc

    from dedup_assets.api.lookup import Lookup
    from dedup_assets.api.project import Project
    from dedup_assets.engine.plan import published_snapshots, settings_of
    from dedup_assets.errors import DedupError
    from dedup_assets.readers.discovery import find_files, identify
    from dedup_assets.readers.identities import identities
    from dedup_assets.readers.ingest import ingest
    from dedup_assets.settings import load_settings, parse_assignment
    from dedup_assets.settings.model import location

    output, overrides = Project.open(path).output, list(map(parse_assignment, assignments or []))
    if others := [
        key for each in overrides for key in each if not key.startswith(("columns.text", "columns.id", "input."))
    ]:
        raise DedupError(f"A lookup can set only columns.text, columns.id and input.*, not {others[0]}.")
    search, latest = Lookup(output.root), list(published_snapshots(output).values())[-1:]
    inherited = {"input": settings_of(latest[0]).input.model_dump(include=_INHERITED)} if latest else {}
    settings = load_settings(overrides=overrides, under=inherited)
    workers = settings.resources.workers()
    wanted = replace(search.columns, columns=settings.columns.model_copy(update={"source": "", "split": ""}))
    files = identify(find_files(list(map(location, inputs)), settings.input, [output.root]), None, workers)
    with tempfile.TemporaryDirectory(prefix="dedup-lookup-") as folder:
        stored = ingest(files, wanted, settings.input, Path(folder), workers)
        for each in stored.rejected:
            say(f"Set aside: {each.file}{f', line {each.line}' * bool(each.line)}: {each.reason}", aside=True)
        if not len(stored.records):
            return
        ids, starts = identities(stored, workers)[0].ids, stored.records.firsts[:-1:_BATCH_SHARDS].tolist()
        for start, end in zip(starts, [*starts[1:], len(ids)], strict=True):
            texts = stored.records.take_texts(np.arange(start, end), workers)
            for name in ids[start:end].filter(pc.equal(pc.utf8_trim_whitespace(texts), "")).to_pylist():
                say(f"{name} has no text to look up.", aside=True)
            matches = search.find_texts(ids[start:end], texts, method, threshold)
            print("".join(json.dumps(match) + "\n" for match in matches.iter_rows(named=True)), end="")
