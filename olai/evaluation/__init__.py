"""Measuring bundles: scores, sample metrics, and the gate's decision."""
