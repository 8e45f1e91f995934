"""Labels and queries, out of a run and into one."""
