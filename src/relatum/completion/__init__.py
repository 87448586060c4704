"""The missing-facts job: fitting, evaluating and answering queries."""
