"""Fill the gaps in the totals."""
