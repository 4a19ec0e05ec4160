"""Gap filling."""
