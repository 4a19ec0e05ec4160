"""Orca (Li et al. 2024): a language model that corrects the wave estimate."""
