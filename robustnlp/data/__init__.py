"""Readers for data as people keep it. Nothing here is public."""
