"""A Singer tap for CSV, TSV and JSON Lines files."""
