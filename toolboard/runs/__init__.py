"""Runs: planning them, queueing them, playing their episodes, and keeping the results."""
