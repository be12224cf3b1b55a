"""A Singer tap for any REST API."""
