"""Latent features (CUR²LED): neighbourhood summaries, similarities, clusters and their meanings."""
