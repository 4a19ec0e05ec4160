"""Detecting a lasting loss of forecast skill."""
