load_from:
  - python_module: dedup_assets.definitions
