"""Arguments and options that several commands take."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from dedup_assets.errors import DedupError

Inputs = Annotated[list[str], Argument(metavar="INPUT...", help="Files, folders, globs or URLs.")]
ProjectPath = Annotated[
    Path, Argument(metavar="DIR", help="An output folder, or a project: its dedup.toml or the folder with it.")
]
SnapshotPath = Annotated[Path, Argument(metavar="DIR/SNAPSHOT", help="A published result.")]
MatchingStage = Annotated[Literal["near", "semantic"], Option(help="Copies in wording, or in meaning.")]
Config = Annotated[Path | None, Option(metavar="FILE", help="A TOML file of settings.")]
Assignments = Annotated[list[str] | None, Option("--set", metavar="KEY=VALUE", help="One setting. Can be repeated.")]


def new_parquet(out: Path) -> Path:
    """Refuse an --out that is no Parquet file, or would replace one."""
    if out.suffix.lower() != ".parquet":
        raise DedupError("This is written as Parquet: give --out a name that ends in .parquet")
    if out.exists():
        raise DedupError(f"{out} exists already. Delete it, or choose another --out.")
    return out
