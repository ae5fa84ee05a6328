"""From raw text to a decision, on the one path that both serves and is certified."""
