"""A Singer tap for the shop API."""
