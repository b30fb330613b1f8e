"""Renders verdicts for terminals, pull requests, browsers and spreadsheets."""
