"""Whole jobs, put together from the layers below. The public names are exported by ``robustnlp``."""
