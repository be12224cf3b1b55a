"""What people read after a run, all drawn from its result."""
