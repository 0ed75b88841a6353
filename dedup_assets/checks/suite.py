"""The Great Expectations suite, as a program: a JSON line of tables in, a JSON line of failures out."""

import gc
import json
import os
import sys
from collections.abc import Callable
from typing import Any
from unittest.mock import MagicMock

DECISION_COLUMNS = [
    "id", "source", "split", "file", "row", "cluster_id", "family_id", "canonical_id", "canonical_snapshot",
    "is_canonical", "kept", "removed_by", "relationship", "similarity", "copy_count", "keep_rule",
]  # fmt: skip
REMOVED_BY = ["exact", "near", "containment", "semantic", "earlier_snapshot", "decontam"]
RELATIONSHIPS = ["same_file", "same_text", "near_copy", "contained", "paraphrase", "leak"]


def validator() -> Callable[[dict[str, Any]], tuple[int, list[str]]]:
    """Load the library and the suites."""
    os.environ.update(GX_ANALYTICS_ENABLED="false", OPENBLAS_NUM_THREADS="1")
    # Half of the import goes to backends that it can do without, and to charts and statistics that no suite here uses.
    spared: dict[str, Any] = dict.fromkeys(["sqlalchemy", "boto3", "botocore", "pyarrow"])
    sys.modules.update(spared | {name: MagicMock() for name in ("altair", "scipy", "scipy.stats")})
    import great_expectations as gx
    import pandas as pd
    from great_expectations import expectations as expect
    from great_expectations.data_context.types.base import ProgressBarsConfig

    context = gx.get_context(mode="ephemeral")
    context.variables.progress_bars = ProgressBarsConfig(globally=False)
    frames = (
        context.data_sources.add_pandas("output")
        .add_dataframe_asset("table")
        .add_batch_definition_whole_dataframe("rows")
    )
    suites = {
        "totals": [
            expect.ExpectColumnValuesToBeBetween(column="kept_files", min_value=1),
            expect.ExpectColumnPairValuesToBeEqual(column_A="kept_rows", column_B="decided_kept"),
            expect.ExpectColumnValuesToBeInSet(column="kept_files_with_other_columns", value_set=[0]),
            expect.ExpectColumnValuesToBeInSet(column="rows_with_missing_values", value_set=[0]),
            expect.ExpectColumnValuesToBeInSet(column="repeated_ids", value_set=[0]),
            expect.ExpectColumnValuesToBeBetween(column="lowest_similarity", min_value=0, strict_min=True),
            expect.ExpectColumnValuesToBeBetween(column="highest_similarity", max_value=1),
        ],
        "sample": [
            expect.ExpectTableColumnsToMatchOrderedList(column_list=DECISION_COLUMNS),
            expect.ExpectTableRowCountToBeBetween(min_value=1),
            expect.ExpectColumnValuesToBeInSet(column="removed_by", value_set=REMOVED_BY),
            expect.ExpectColumnValuesToBeInSet(column="relationship", value_set=RELATIONSHIPS),
            expect.ExpectColumnValuesToBeBetween(column="copy_count", min_value=0),
        ],
    }
    built = {name: gx.ExpectationSuite(name, expectations) for name, expectations in suites.items()}

    def validate(tables: dict[str, Any]) -> tuple[int, list[str]]:
        batches = {
            name: frames.get_batch({"dataframe": pd.DataFrame(columns)}).validate(built[name])
            for name, columns in tables.items()
        }
        results = [result for batch in batches.values() for result in batch.results]
        failed = [result.expectation_config for result in results if not result.success and result.expectation_config]
        return len(results), [
            f"{each.type} fails on {each.kwargs.get('column') or each.kwargs.get('column_A') or 'decisions'}"
            for each in failed
        ]

    return validate


def main() -> None:
    """Answer until the input is closed."""
    answers, sys.stdout = sys.stdout, sys.stderr
    gc.disable()
    validate = validator()
    gc.freeze()
    gc.enable()
    for line in sys.stdin:
        print(json.dumps(validate(json.loads(line))), file=answers, flush=True)


if __name__ == "__main__":
    main()
