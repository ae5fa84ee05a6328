"""What the scripts share. None of these is run by itself."""
