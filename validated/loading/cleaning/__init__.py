"""`select` and `where`: users' SQL over the staged rows."""
