"""dedup split"""

from typing import Annotated

from typer import Option

from dedup_assets.cli.options import SnapshotPath
from dedup_assets.errors import DedupError


def split(
    snapshot: SnapshotPath,
    test: Annotated[float, Option(metavar="SHARE", help="Of the kept records, such as 0.1.")] = 0,
    validation: Annotated[float, Option(metavar="SHARE", help="The same, for a validation set.")] = 0,
    entity: Annotated[
        list[str] | None, Option(metavar="COLUMN", help="Records with one value stay together. Can be repeated.")
    ] = None,
    after: Annotated[str | None, Option(metavar="DATE", help="Hold out everything from this day on.")] = None,
    by_time: Annotated[bool, Option("--by-time", help="Hold out the latest records, not random ones.")] = False,
    seed: Annotated[int, Option(help="Another seed draws other groups.")] = 0,
    clear: Annotated[bool, Option("--clear", help="Drop the split.")] = False,
) -> None:
    """Make train, validation and test sets that no cluster, link, entity or near copy spans."""
    from dataclasses import replace

    from dedup_assets.cli.execute import execute
    from dedup_assets.engine.plan import plan_from_store
    from dedup_assets.settings import load_settings
    from dedup_assets.store.published import Published

    asked = {"test": test, "validation": validation, "entity": entity, "after": after, "by_time": by_time, "seed": seed}
    wanted = load_settings(overrides=[{"split": {key: value for key, value in asked.items() if value}}]).split
    if wanted.asked == clear:
        raise DedupError("Give --test SHARE or --after DATE to make a split, or --clear alone to drop it.")
    result = Published.open(snapshot)
    output = result.require_output()
    with output.locked():
        plan = plan_from_store(output, result.manifest.snapshot)
        execute(replace(plan, settings=plan.settings.model_copy(update={"split": wanted}), split_lasts=not clear))
