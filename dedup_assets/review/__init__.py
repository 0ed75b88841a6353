"""Results as people read them: the tables, the report, explanations, comparisons and exports."""
