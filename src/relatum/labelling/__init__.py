"""The missing-labels job: the target, its features, folds, leak checks, and the models that users train."""
