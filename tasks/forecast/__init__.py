"""Issue forecasts, and audit them."""
