"""Reading published snapshots: the fixed index, lookups, and copy counts across snapshots."""
