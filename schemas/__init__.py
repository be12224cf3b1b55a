"""The JSON Schemas of tap-diaper's streams."""
