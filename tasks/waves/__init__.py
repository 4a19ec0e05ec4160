"""Wave height: take in buoys and model output, train, estimate, evaluate."""
