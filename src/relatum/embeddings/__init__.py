"""Embedding models and their trainer."""
