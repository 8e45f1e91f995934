"""Actors in processes of their own, which keep stepping while the learner updates."""
