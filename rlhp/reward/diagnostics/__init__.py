"""How far a learned reward can be trusted, and what it says of the policy."""
