"""The two bounds on robust accuracy: proofs from below, and attacks from above."""
