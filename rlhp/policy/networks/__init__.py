"""Policies and critics, and their distributions over actions."""
