"""Everything on disk: the output folder, stage files, record shards and published results."""
