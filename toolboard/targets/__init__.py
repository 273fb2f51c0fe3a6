"""Agents: how a model is asked to work on a case, and how its replies are read."""
