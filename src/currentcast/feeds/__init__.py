"""Finding the input files, and fetching those that lie on a server."""
