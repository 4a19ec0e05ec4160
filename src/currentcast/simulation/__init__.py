"""A simulated sea."""
