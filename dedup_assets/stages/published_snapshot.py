"""The result that users read, put together from the stages' files and swapped in with one rename."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any
from uuid import uuid4

from dedup_assets.corpus.stored_index import FIXED_VIEW, INDEX_RULES
from dedup_assets.engine.context import StageContext
from dedup_assets.review.changes import in_brief
from dedup_assets.review.render import report_page
from dedup_assets.stages import snapshot_index
from dedup_assets.stages.run_report import EXHIBITS
from dedup_assets.store.files import link_file, link_tree, read_json, write_json
from dedup_assets.store.published import FORMAT_VERSION, PAGE, STORE, Manifest, Published, drop_unpublished, publish
from dedup_assets.store.user_store import UserStore

_CHANGES_SHOWN = 5


def build(step: StageContext, checks: Mapping[str, tuple[bool, str]], store: UserStore) -> Published:
    """Publish. `checks` says of each whether it passed or only warned, and what it found."""
    plan, before = step.plan, step.before
    folder = plan.output.results(plan.snapshot) / uuid4().hex[:12]
    try:
        for table in before["run_report"].folder.iterdir():
            if table.is_dir():
                link_tree(table, folder / table.name)
        made = before["run_report"].folder
        report = read_json(made / "report.json") | {"previous_run": _since(step, made)}
        write_json(folder / "report.json", report)
        (folder / PAGE).write_text(report_page(report, read_json(made / EXHIBITS), checks), "utf-8", "backslashreplace")
        link_tree(before["snapshot_inputs"].folder, folder / "records")
        link_tree(before["evaluation_items"].folder, folder / "evaluation")
        link_tree(before["normalized_text"].folder / FIXED_VIEW.name, folder / "index" / "texts")
        link_file(before["snapshot_index"].folder / snapshot_index.FILE, folder / "index" / "bands.index")

        about = {"snapshot": plan.snapshot, "run_id": step.fingerprints["run_report"], "format_version": FORMAT_VERSION}
        own: dict[str, dict[str, Any]] = {
            "checks": {"name": list(checks), "finding": [finding for _, finding in checks.values()]},
            "published_snapshot": {name: [value] for name, value in about.items()},
        }
        store.add(before.values())
        store.finish(own, folder / STORE)

        manifest = Manifest(
            snapshot=plan.snapshot,
            settings=plan.settings.stated(),
            inputs=plan.inputs.stated,
            evaluation={name: delivery.stated for name, delivery in plan.evaluation.items()},
            fingerprints=dict(step.fingerprints),
            index_rules=INDEX_RULES,
            kept_digest=before["run_report"].facts["kept_digest"],
            held_out_digest=before["evaluation_items"].facts["held_out_digest"],
            neighbours=plan.neighbours,
            split_lasts=plan.split_lasts,
            pins=list(plan.pins),
        )
        publish(plan.output, folder, manifest, step.workers)
        if plan.forgotten.whole:  # only an outright request gets this far, and it brings the name back into use
            plan.forgotten.model_copy(update={"whole": False}).write(plan.output, plan.snapshot)
    finally:
        drop_unpublished(plan.output, plan.snapshot)
    return Published.open(folder)


def _since(step: StageContext, made: Path) -> dict[str, Any] | None:
    """Compare with the result that is replaced. Records that have left it are only counted: some were forgotten."""
    previous = step.plan.previous
    if not previous or previous.damaged_files("decisions/") or previous.damaged_files("report.json"):
        return None
    stated = read_json(previous.folder / "report.json")
    forgot = stated["forgotten_records"] != read_json(made / "report.json")["forgotten_records"]
    others_changed = stated["compared_with_snapshots"] and stated["earlier_snapshot_removed"]
    shown = 0 if forgot or others_changed else _CHANGES_SHOWN
    return {"run_id": stated["run_id"]} | in_brief(previous.folder, made, shown, step.workers)
