"""The blocking checks. They read the written tables, not the counters that made the report."""
