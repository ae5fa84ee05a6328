"""Folders that serve a model as it was certified. These modules need transformers."""
