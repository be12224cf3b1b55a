"""Places where SQL runs."""
