"""Rules over a graph: mining them, applying them, and putting them in words."""
