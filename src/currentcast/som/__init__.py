"""Self-Organizing Maps."""
