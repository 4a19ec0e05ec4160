"""The latest forecast, the status site and exports."""
