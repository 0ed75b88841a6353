"""dedup lookup"""

import json
import tempfile
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from dedup_assets.cli.options import ProjectPath

_BATCH_SHARDS = 16


def lookup(
    path: ProjectPath,
    inputs: Annotated[list[Path], Argument(metavar="INPUT...", help="The new records: files, folders or globs.")],
    method: Annotated[Literal["minhash", "simhash"], Option(help="How near copies are found.")] = "minhash",
    threshold: Annotated[float | None, Option(help="The least similarity. By default, each snapshot's own.")] = None,
    assignments: Annotated[
        list[str] | None, Option("--set", metavar="KEY=VALUE", help="columns.text or columns.id.")
    ] = None,
) -> None:
    """Check records against everything stored. Prints a JSON line for each verified match."""
    from dataclasses import replace

    import numpy as np

    from dedup_assets.errors import DedupError
    from dedup_assets.history.lookup import Lookup
    from dedup_assets.project import Project
    from dedup_assets.readers.discovery import InputFile, find_files
    from dedup_assets.readers.identities import identities
    from dedup_assets.readers.ingest import ingest
    from dedup_assets.settings import load_settings, parse_assignment

    root, overrides = Project.open(path).output.root, list(map(parse_assignment, assignments or []))
    if others := [key for each in overrides for key in each if key not in ("columns.text", "columns.id")]:
        raise DedupError(f"A lookup can set only columns.text and columns.id, not {others[0]}.")
    settings, search = load_settings(overrides=overrides), Lookup(root)
    workers = settings.resources.workers()
    wanted = replace(search.columns, columns=settings.columns.model_copy(update={"source": "", "split": ""}))
    files = [InputFile(name, "", file) for name, file in find_files(inputs, [root]).paths.items()]
    with tempfile.TemporaryDirectory(prefix="dedup-lookup-") as folder:
        stored = ingest(files, wanted, Path(folder), workers)
        if not len(stored.records):
            return
        ids, starts = identities(stored, workers)["id"].to_arrow(), stored.records.firsts[:-1:_BATCH_SHARDS].tolist()
        for start, end in zip(starts, [*starts[1:], len(ids)], strict=True):
            matches = search.find_texts(
                ids[start:end], stored.records.take_texts(np.arange(start, end), workers), method, threshold
            )
            print("".join(json.dumps(match) + "\n" for match in matches.iter_rows(named=True)), end="")
