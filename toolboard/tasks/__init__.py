"""Tasks: what a benchmark is, its tools and cases, and where to find one."""
