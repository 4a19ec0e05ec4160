"""What is fitted on held-out time: the blend and `radius90`."""
