"""The Singer protocol: reading messages, and what taps share."""
