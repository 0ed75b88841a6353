"""Fitting settings to labelled pairs: sampling, measuring and fitting."""
