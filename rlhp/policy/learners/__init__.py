"""The reinforcement-learning algorithms."""
