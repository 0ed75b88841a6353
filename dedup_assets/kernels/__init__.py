"""numba over flat buffers: arrays in, arrays out, no I/O and no settings."""
