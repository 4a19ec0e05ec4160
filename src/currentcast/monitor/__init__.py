"""Health checks and alerts."""
