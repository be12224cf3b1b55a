"""Suites on files and tables: checking them, storing the results, and suggesting a suite."""
