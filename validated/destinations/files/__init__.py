"""CSV files in a folder."""
