"""What teachers have said, and how likely a reward makes it."""
