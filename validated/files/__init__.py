"""Reading CSV and JSON Lines files as people really save them."""
