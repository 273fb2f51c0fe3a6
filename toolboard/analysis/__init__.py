"""From runs to decisions: intervals, ranks, comparisons, the verdict and the gate. See docs/statistics.md."""
