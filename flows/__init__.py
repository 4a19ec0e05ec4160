"""Prefect flows: order and schedules."""
