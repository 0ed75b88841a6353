"""dedup check"""

from typer import Exit

from dedup_assets.cli.options import SnapshotPath
from dedup_assets.cli.terminal import say


def check(snapshot: SnapshotPath) -> None:
    """Recompute the checks from the published files. Exits 1 if one fails."""
    from dedup_assets.api.recheck import recheck
    from dedup_assets.cli.progress import progress_bars

    with progress_bars() as observer:
        verdicts = recheck(snapshot, observer)
    for name, verdict in verdicts.items():
        say(f"{'ok' if verdict.passed else 'FAILED' if verdict.blocks else 'warning':8}{name}: {verdict.finding}")
    if any(verdict.blocks for verdict in verdicts.values()):
        raise Exit(1)
