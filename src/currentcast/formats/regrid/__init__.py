"""Moving and turning vectors between grids."""
