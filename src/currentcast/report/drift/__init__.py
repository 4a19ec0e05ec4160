"""The map that `track` writes: one file, which needs no network."""
