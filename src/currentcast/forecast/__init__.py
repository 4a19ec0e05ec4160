"""Forecast methods."""
