"""The separate forecasts that `hybrid` blends."""
