"""Postgres tables."""
