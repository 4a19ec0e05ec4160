"""Check radials, combine them into totals, and check those."""
