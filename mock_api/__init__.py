"""A stand-in for the shop API."""
