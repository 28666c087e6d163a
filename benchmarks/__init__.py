"""Benchmarks. `python -m benchmarks` runs them all in turn; each prints Markdown."""
