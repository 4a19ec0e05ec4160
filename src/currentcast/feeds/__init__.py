"""Finding the input files."""
