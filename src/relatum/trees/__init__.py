"""TILDE: first-order decision trees."""
