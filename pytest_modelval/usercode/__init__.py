"""Importing, building and blaming the code that a gate file names."""
