"""Adversarial training in embedding space. The public names are exported by ``robustnlp``."""
