"""CODAR's LLUV text files."""
