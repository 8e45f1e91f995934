"""The policy process: steps environments and trains on whatever reward it is given."""
