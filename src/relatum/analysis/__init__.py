"""Studies of data and of models: inference patterns, capacity and comparisons."""
