"""The blocking checks. They read the written tables, and never a stage that decided something."""

from dedup_assets.checks.arithmetic import report_arithmetic_closes
from dedup_assets.checks.expectations import output_meets_expectations
from dedup_assets.checks.removals import removals_are_verified
from dedup_assets.checks.splits import no_cluster_spans_splits

CHECKS = (report_arithmetic_closes, no_cluster_spans_splits, removals_are_verified, output_meets_expectations)
