"""Fire, resolve and deliver alerts."""
