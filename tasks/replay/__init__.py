"""Forecast a past period as if it were to come."""
