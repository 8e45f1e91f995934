"""From what a user asked for to a job that can run: settings, checks, and the run folder."""
