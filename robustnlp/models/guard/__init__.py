"""The inside of a guard: several views of a text, of which any can flag it."""
