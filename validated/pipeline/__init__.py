"""A graph of steps: loads, SQL, checks and commands."""
