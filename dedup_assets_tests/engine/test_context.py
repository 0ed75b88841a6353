from dataclasses import replace

import duckdb
import pytest

from dedup_assets.corpus import ExactGroups, Inputs
from dedup_assets.engine.context import UndeclaredStageError
from dedup_assets.engine.execution import Execution
from dedup_assets.stages import PIPELINE
from dedup_assets_tests.support import rows


@pytest.mark.parametrize(
    ("read", "refusal"),
    [
        (lambda context: context.read(ExactGroups), UndeclaredStageError),
        (lambda context: context.db.read("exact_groups"), duckdb.CatalogException),
        (lambda context: context.db.run("leaks/families"), duckdb.CatalogException),
        (lambda context: context.ancestors["exact_groups"], KeyError),
    ],
)
def test_a_stage_cannot_read_what_it_did_not_declare_although_it_is_built(site, monkeypatch, read, refusal):
    def prying(context):
        assert len(context.read(Inputs).records) == len(context.db.read("snapshot_inputs")) == 1
        read(context)

    monkeypatch.setitem(PIPELINE.stages, "evaluation_items", replace(PIPELINE.stages["evaluation_items"], build=prying))
    with Execution.open(PIPELINE, site.plan(rows("r", ["a"]))) as execution:
        execution.build("survivors").read(ExactGroups)
        with pytest.raises(refusal):
            execution.build("evaluation_items")
