"""One module for each asset. Each has a `build(step)` that writes its tables and returns its facts."""
