"""Normalisation, tokens and spans."""
