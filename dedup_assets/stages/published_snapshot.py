"""The result that users read, put together from the stages' files and swapped in with one rename."""

import shutil
from collections.abc import Mapping
from uuid import uuid4

from dedup_assets.history.index import FIXED_VIEW, INDEX_RULES
from dedup_assets.stages import snapshot_index
from dedup_assets.stages.step import Step
from dedup_assets.store.files import link_file, link_tree
from dedup_assets.store.published import FORMAT_VERSION, STORE, Manifest, Published, drop_unpublished, publish
from dedup_assets.store.stage_files import TABLES


def build(step: Step, checks: Mapping[str, str]) -> Published:
    """Publish. `checks` gives what each check said when it passed."""
    job, before = step.job, step.before
    folder = job.output.results(job.snapshot) / uuid4().hex[:12]
    try:
        for table in before["run_report"].folder.iterdir():
            if table.is_dir():
                link_tree(table, folder / table.name)
        link_file(before["run_report"].folder / "report.json", folder / "report.json")
        link_tree(before["snapshot_inputs"].folder, folder / "records")
        link_tree(before["evaluation_items"].folder, folder / "evaluation")
        link_tree(before["normalized_text"].folder / FIXED_VIEW.name, folder / "index" / "texts")
        link_file(before["snapshot_index"].folder / snapshot_index.FILE, folder / "index" / "bands.index")

        inputs, *later = before.values()
        shutil.copyfile(inputs.folder / TABLES, folder / STORE)  # the widest tables need not be written again
        step.db.create(folder / STORE)
        for stage in later:
            step.db.copy_from(stage.folder / TABLES)
        step.db.save("checks", {"name": list(checks), "finding": list(checks.values())})
        about = {"snapshot": job.snapshot, "run_id": step.fingerprints["run_report"], "format_version": FORMAT_VERSION}
        step.db.save("published_snapshot", {name: [value] for name, value in about.items()})
        step.db.finish()

        manifest = Manifest(
            snapshot=job.snapshot,
            settings=job.settings.stated(),
            inputs=job.inputs.stated,
            evaluation={name: delivery.stated for name, delivery in job.evaluation.items()},
            fingerprints=dict(step.fingerprints),
            index_rules=INDEX_RULES,
            kept_digest=before["run_report"].facts["kept_digest"],
            held_out_digest=before["evaluation_items"].facts["held_out_digest"],
            neighbours=job.neighbours,
            split_lasts=job.split_lasts,
        )
        publish(job.output, folder, manifest, step.workers)
        if job.forgotten.whole:  # only an outright request gets this far, and it brings the name back into use
            job.forgotten.model_copy(update={"whole": False}).write(job.output, job.snapshot)
    finally:
        drop_unpublished(job.output, job.snapshot)
    return Published.open(folder)
