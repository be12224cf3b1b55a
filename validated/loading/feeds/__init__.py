"""Change feeds: streams whose records are changes to stored rows."""
