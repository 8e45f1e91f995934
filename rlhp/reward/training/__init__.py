"""When the ensemble is fitted, for how long, and on which labels."""
