"""Stepping the environments: in the learner's process, or by actors in processes of their own."""
