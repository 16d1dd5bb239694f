"""Fitting the `blend` matcher."""
