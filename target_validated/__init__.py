"""A Singer target that checks every record before it publishes any."""
