"""From verdicts and failures to a saved result."""
