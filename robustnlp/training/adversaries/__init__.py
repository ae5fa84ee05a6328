"""The methods of adversarial training. Each computes one step's gradients, in place of ``loss.backward()``."""
