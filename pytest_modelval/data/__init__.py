"""From files, loaders and built-in sets to a checked `Dataset`."""
