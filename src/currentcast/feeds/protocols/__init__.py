"""Listing and fetching over each protocol, behind one interface."""
