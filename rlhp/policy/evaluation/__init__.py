"""Scoring policies: during training, and at its end."""
