"""What a learned reward pays for. It is only ever called, so this serves every network."""
