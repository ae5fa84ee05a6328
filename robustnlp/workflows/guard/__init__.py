"""The guard: building one from a model and labelled rows, and storing it."""
