"""Benchmarks of speed and memory. Each prints ratios from within one run."""
