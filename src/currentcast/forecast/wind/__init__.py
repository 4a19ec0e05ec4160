"""The wind, and the currents that it drives."""
