"""Scores, novelty, the gate's decision and reports."""
