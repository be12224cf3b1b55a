"""Rows on disk, kept as their text so that nothing is rounded, and the SQL that reads them."""
