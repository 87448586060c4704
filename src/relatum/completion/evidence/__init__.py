"""What speaks for a fact: its rules, its entities' counts, similar entities, and the embedding."""
