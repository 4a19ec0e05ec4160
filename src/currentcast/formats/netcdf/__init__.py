"""Currents, wind and radials from NetCDF."""
