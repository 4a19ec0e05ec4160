"""What several stages need. No stage imports another."""
