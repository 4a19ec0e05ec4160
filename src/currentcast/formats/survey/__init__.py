"""Drafting a region.toml from a user's files."""
