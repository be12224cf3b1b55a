"""A Singer tap for files."""
