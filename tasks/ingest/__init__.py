"""Take in totals, wind and the ocean model."""
