"""Searches for texts that fool a classifier, and the engine that runs them."""
