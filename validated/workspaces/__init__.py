"""Where checks and SQL steps find their tables, and where they publish them."""
