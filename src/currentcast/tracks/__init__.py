"""Where things drift: forcing, ensembles, paths and search areas."""
