"""Text tables, as people and providers save them."""
