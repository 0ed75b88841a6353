"""What users do, whether from the command line, Python or Dagster."""
