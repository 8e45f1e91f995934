"""Using a stored run's policy and reward."""
