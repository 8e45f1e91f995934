"""What the policy's and the reward's networks share."""
