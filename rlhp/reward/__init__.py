"""The reward process: learns an ensemble of reward functions from the stored labels."""
