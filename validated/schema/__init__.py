"""JSON Schema: checking records against one, and the columns that one declares."""
