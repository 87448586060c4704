"""Errors, threads, progress and safe file writing: what every other layer needs."""
