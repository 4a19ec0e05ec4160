"""From input files to stored products."""
