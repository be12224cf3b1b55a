"""Whole processes, timed beside their peers."""
