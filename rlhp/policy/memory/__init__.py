"""Showing a policy what its reward remembers, in spare inputs that follow each observation."""
