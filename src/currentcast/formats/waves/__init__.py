"""Wave height from buoys and wave models."""
