"""Metrics, and scoring held-out feedback through the serving path."""
