"""The data model: names, databases, graphs and splits."""
