"""What chooses a word from each cluster. Only the neural decoder needs PyTorch."""
