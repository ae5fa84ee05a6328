"""Decoders that need PyTorch."""
