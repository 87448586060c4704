"""Learners over plain matrices, and the measures of their accuracy."""
