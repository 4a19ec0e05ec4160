"""The analysis: a map of the currents, with its error, made from the radials themselves."""
