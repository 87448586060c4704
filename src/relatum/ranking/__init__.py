"""Filtered ranks and their metrics, for any scorer."""
