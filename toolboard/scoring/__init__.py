"""Scores: whether an episode was right, how it got there, and why it failed. All by rule."""
