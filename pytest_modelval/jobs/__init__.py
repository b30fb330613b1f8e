"""Resolves a gate into a job, orders its work, and keeps the cache."""
