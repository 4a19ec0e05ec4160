"""Keep the store small and quick to read."""
