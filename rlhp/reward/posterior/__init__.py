"""Fitting a weighted sum of terms, by Bayesian inference."""
