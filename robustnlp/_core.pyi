# Text and its encodings.

# Adversarial training.
