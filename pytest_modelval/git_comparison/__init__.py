"""Runs a git revision in isolation, and compares its models and gates with the working tree's."""
