"""Writing products to files."""
