"""From flags or a run folder to a checked `Job`."""
