"""Checks of inputs, radar sites and the model."""
