"""Earlier runs: what is kept of them, and how a new one differs."""
