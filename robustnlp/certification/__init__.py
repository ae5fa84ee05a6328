"""Exact worst-case accuracy."""
