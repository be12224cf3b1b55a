"""Loads and checks whose data comes from this process: files, records and DataFrames."""
