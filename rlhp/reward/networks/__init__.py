"""The kinds of network that an ensemble's members can be."""
