"""What counts as a duplicate, which records can be duplicates of each other, and which one stays."""
