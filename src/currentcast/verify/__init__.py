"""Forecast scores."""
