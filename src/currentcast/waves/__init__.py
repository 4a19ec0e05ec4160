"""Wave height between buoys."""
