"""Fitting the reader model to drives."""
