"""The reward that a learner sees."""
