telemetry:
  enabled: false

nux:
  enabled: false

# Snapshots run one at a time, in the order in which they were queued.
concurrency:
  runs:
    max_concurrent_runs: 1
