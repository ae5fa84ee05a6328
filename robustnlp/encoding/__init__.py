"""Robust encodings: building, applying and storing them, and what an attacker can reach through them."""
