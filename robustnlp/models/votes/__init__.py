"""Classifiers whose score is a sum of bounded votes, so that the worst case is a sum too."""
