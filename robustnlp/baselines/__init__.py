"""The usual defences against typos, which certify nothing: augmentation, and a corrector."""
