"""Results as plain data, and their views."""
