"""Score issued forecasts against the measurements."""
