"""Quality control and least-squares totals."""
