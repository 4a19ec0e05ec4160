"""region.toml."""
