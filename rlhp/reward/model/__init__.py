"""The learned reward as a function: the ensemble, its inputs and its scale."""
