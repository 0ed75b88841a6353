"""Arguments and options that several commands take."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

Inputs = Annotated[list[str], Argument(metavar="INPUT...", help="Files, folders, globs or URLs.")]
ProjectPath = Annotated[
    Path, Argument(metavar="DIR", help="An output folder, or a project: its dedup.toml or the folder with it.")
]
SnapshotPath = Annotated[Path, Argument(metavar="DIR/SNAPSHOT", help="A published result.")]
MatchingStage = Annotated[Literal["near", "semantic"], Option(help="Copies in wording, or in meaning.")]
Config = Annotated[Path | None, Option(metavar="FILE", help="A TOML file of settings.")]
Assignments = Annotated[list[str] | None, Option("--set", metavar="KEY=VALUE", help="One setting. Can be repeated.")]
