"""The plan of a snapshot, and how stages are built, reused, checked and published."""
