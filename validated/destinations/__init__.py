"""Where checked rows are stored. A run imports only the destination that it uses."""
