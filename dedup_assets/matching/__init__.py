"""From text to verified matches: the kernels put to work, for the stages, the checks and lookups alike."""
